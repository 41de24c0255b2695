rule measure:
    output:
        rows=f"{layout.CACHE}/{{backend}}/untimed/{{key}}.json",
    log:
        f"{layout.LOGS}/{{backend}}/{{key}}.log",
    threads: pipeline.share_of_threads
    conda:
        pipeline.conda_env
    params:
        step=pipeline.step,
    shell:
        "{params.step} {log:q} measure {output.rows:q} {log:q}"


rule measure_timed:
    output:
        rows=f"{layout.CACHE}/{{backend}}/timed/{{key}}.json",
    log:
        f"{layout.LOGS}/{{backend}}/{{key}}.log",
    threads: pipeline.share_of_threads
    conda:
        pipeline.conda_env
    threads: pipeline.threads
    params:
        step=pipeline.step,
    shell:
        "{params.step} {log:q} measure {output.rows:q} {log:q}"
