# A file's name holds the digest of all that it depends on, so timestamps have no say: inputs are ancient.


rule train:
    input:
        ancient(inputs(POLICIES)),
        job=ancient(job_file(POLICIES)),
    output:
        POLICIES,
    log:
        log_of(POLICIES),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(POLICIES),
        runtime=minutes(POLICIES),
    shell:
        command("train")


rule generate:
    input:
        ancient(inputs(DATA)),
        job=ancient(job_file(DATA)),
    output:
        DATA,
    log:
        log_of(DATA),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(DATA),
        runtime=minutes(DATA),
    shell:
        command("generate")


rule truth:
    input:
        ancient(inputs(TRUTH)),
        job=ancient(job_file(TRUTH)),
    output:
        TRUTH,
    log:
        log_of(TRUTH),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(TRUTH),
        runtime=minutes(TRUTH),
    shell:
        command("truth")
