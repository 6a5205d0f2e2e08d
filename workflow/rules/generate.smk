# Running a domain's simulator. {settings} is the folder of a domain's settings, such as episodes-1000.


rule train:
    """A robot's behavior and target policies."""
    input:
        changed=changed(POLICIES, simulation),
    output:
        POLICIES,
    log:
        log_of(POLICIES),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=needs("mem_mb", training_cost),
        runtime=needs("runtime", training_cost),
    params:
        settings=as_json(simulation),
    shell:
        python("train.py") + "{params.settings:q} --output {output:q} >{log:q} 2>&1"


rule generate:
    """One batch of episodes for each seed of a block. Any block may be asked for, such as seeds-7-7."""
    input:
        policies=lambda w: expand(POLICIES, **w) if study.domain(w).kind.trainer else [],
        sources=sources,
        changed=changed(DATA, simulation),
    output:
        DATA,
    log:
        log_of(DATA),
    group:
        block
    conda:
        ENVIRONMENT
    resources:
        mem_mb=needs("mem_mb", block_cost),
        runtime=needs("runtime", block_cost),
    params:
        settings=as_json(simulation),
    shell:
        python("generate.py") + "{params.settings:q} --batch {wildcards.batch} --seeds {wildcards.seeds} "
        "--policies {input.policies:q} --sources {input.sources:q} --output {output:q} >{log:q} 2>&1"


rule merge:
    """Where most episodes repeat, counts and plain weights need only the distinct ones."""
    input:
        episodes=DATA,
        changed=changed(DISTINCT, simulation),
    output:
        DISTINCT,
    log:
        log_of(DISTINCT),
    group:
        block
    conda:
        ENVIRONMENT
    resources:
        mem_mb=needs("mem_mb", block_cost),
        runtime=needs("runtime", block_cost),
    params:
        settings=as_json(simulation),
    shell:
        python("merge.py") + "{params.settings:q} --seeds {wildcards.seeds} "
        "--episodes {input.episodes:q} --output {output:q} >{log:q} 2>&1"


rule truth:
    """Each target's true value: {truth} is exact, or rollouts-N."""
    input:
        policies=lambda w: expand(POLICIES, **w) if study.domain(w).kind.trainer else [],
        sources=sources,
        changed=changed(TRUTH, truth_settings),
    output:
        TRUTH,
    log:
        log_of(TRUTH),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=needs("mem_mb", truth_cost),
        runtime=needs("runtime", truth_cost),
    params:
        settings=as_json(truth_settings),
    shell:
        python("truth.py") + "{params.settings:q} "
        "--policies {input.policies:q} --sources {input.sources:q} --output {output:q} >{log:q} 2>&1"
