rule estimate:
    input:
        ancient(inputs(ESTIMATES)),
        job=ancient(job_file(ESTIMATES)),
    output:
        ESTIMATES,
    log:
        log_of(ESTIMATES),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(ESTIMATES),
        runtime=minutes(ESTIMATES),
    shell:
        command("estimate")
