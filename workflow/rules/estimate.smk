rule estimate:
    """One method, such as wis-counts-h1, for each target, each sample size and each seed of a block."""
    input:
        episodes=lambda w: expand(DISTINCT if merged(w) else DATA, batch=study.line(w).estimator.batch, **w),
        fit=lambda w: expand(FITS, fit=study.line(w).fit_name, **w) if study.line(w).behavior.fitted else [],
        changed=changed(ESTIMATES, estimate_settings),
    output:
        ESTIMATES,
    log:
        log_of(ESTIMATES),
    group:
        block
    conda:
        ENVIRONMENT
    resources:
        mem_mb=needs("mem_mb", method_cost),
        runtime=needs("runtime", method_cost),
    params:
        settings=as_json(estimate_settings),
    shell:
        python("estimate.py") + "{params.settings:q} --seeds {wildcards.seeds} "
        "--episodes {input.episodes:q} --fit {input.fit:q} --output {output:q} >{log:q} 2>&1"
