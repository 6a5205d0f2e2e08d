rule fit:
    input:
        ancient(inputs(FITS)),
        job=ancient(job_file(FITS)),
    output:
        FITS,
    log:
        log_of(FITS),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(FITS),
        runtime=minutes(FITS),
    shell:
        command("fit")
