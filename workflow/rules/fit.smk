rule fit:
    """One behavior model, such as counts-h1, for each sample size and each seed of a block."""
    input:
        episodes=fit_inputs,
        changed=changed(FITS, fit_settings),
    output:
        FITS,
    log:
        log_of(FITS),
    group:
        block
    conda:
        ENVIRONMENT
    resources:
        mem_mb=needs("mem_mb", method_cost),
        runtime=needs("runtime", method_cost),
    params:
        settings=as_json(fit_settings),
    shell:
        python("fit.py") + "{params.settings:q} --seeds {wildcards.seeds} "
        "--episodes {input.episodes:q} --output {output:q} >{log:q} 2>&1"
