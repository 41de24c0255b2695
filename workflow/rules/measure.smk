rule measure:
    output:
        rows=f"{layout.CACHE}/{{backend}}/untimed/{{key}}.json",
    log:
        f"{layout.LOGS}/{{backend}}/{{key}}.log",
    conda:
        pipeline.conda_env
    threads: pipeline.resources.untimed_threads
    params:
        step=pipeline.step,
    shell:
        "{params.step} {log:q} measure {output.rows:q} {log:q}"


# On a cluster this takes the place of `measure`.
rule measure_batch:
    output:
        marker=f"{layout.RUN}/{{run}}/batch/{{backend}}/{{number}}.done",
    log:
        f"{layout.RUN}/{{run}}/batch/{{backend}}/{{number}}.log",
    conda:
        pipeline.conda_env
    resources:
        **pipeline.resources.of_jobs(timed=False),
    params:
        step=pipeline.step,
        cores=pipeline.resources.cores,
    shell:
        "{params.step} {log:q} batch {output.marker:q} {params.cores}"


rule measure_timed:
    output:
        rows=f"{layout.CACHE}/{{backend}}/timed/{{key}}.json",
    log:
        f"{layout.LOGS}/{{backend}}/{{key}}.log",
    priority: pipeline.resources.timed_priority
    conda:
        pipeline.conda_env
    threads: pipeline.resources.timed_threads
    resources:
        **pipeline.resources.of_jobs(timed=True),
    params:
        step=pipeline.step,
    shell:
        "{params.step} {log:q} measure {output.rows:q} {log:q}"
