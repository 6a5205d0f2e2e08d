rule plot:
    input:
        inputs("results/figures"),
        job=job_file("results/figures"),
    output:
        report(directory("results/figures"), patterns=["{figure}.png"], category="Figures"),
    log:
        log_of("results/figures"),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory("results/figures"),
        runtime=minutes("results/figures"),
    shell:
        command("plot")


rule report_page:
    input:
        inputs("results/report.html"),
        job=job_file("results/report.html"),
    output:
        report("results/report.html", category="Report"),
    log:
        log_of("results/report.html"),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory("results/report.html"),
        runtime=minutes("results/report.html"),
    shell:
        command("report")
