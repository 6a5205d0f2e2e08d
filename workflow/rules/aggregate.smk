rule aggregate:
    input:
        inputs("results/estimates.parquet"),
        job=job_file("results/estimates.parquet"),
    output:
        "results/estimates.parquet",
        "results/summary.parquet",
        "results/curves.parquet",
        "results/files.parquet",
    log:
        log_of("results/estimates.parquet"),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory("results/estimates.parquet"),
        runtime=minutes("results/estimates.parquet"),
    shell:
        command("aggregate")


rule one:
    input:
        inputs("results/one.parquet"),
        job=job_file("results/one.parquet"),
    output:
        "results/one.parquet",
    log:
        log_of("results/one.parquet"),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory("results/one.parquet"),
        runtime=minutes("results/one.parquet"),
    shell:
        command("aggregate")
