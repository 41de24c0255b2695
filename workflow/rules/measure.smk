rule measure:
    output:
        rows=f"{layout.CACHE}/{{backend}}/untimed/{{key}}.json",
    log:
        f"{layout.LOGS}/{{backend}}/{{key}}.log",
    conda:
        pipeline.conda_env
    threads: pipeline.resources.untimed_threads
    shell:
        pipeline.step("measure {output.rows:q} {log:q}")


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
    shell:
        pipeline.step("batch {output.marker:q}")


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
    shell:
        pipeline.step("measure {output.rows:q} {log:q}")
