# These run every time, on the node that will measure. They rebuild what changed and name each job
# by its content; a job whose name is already in the cache is not run again.


checkpoint build:
    output:
        plan=f"{layout.RUN}/{{run}}/build/{{backend}}/{{suite}}.json",
    log:
        f"{layout.RUN}/{{run}}/build/{{backend}}/{{suite}}.log",
    conda:
        pipeline.conda_env
    resources:
        **pipeline.resources.of_jobs(timed=False),
    shell:
        pipeline.step("plan {output.plan:q}")


checkpoint models:
    output:
        plan=f"{layout.RUN}/{{run}}/models/{{backend}}/{{suite}}.json",
    log:
        f"{layout.RUN}/{{run}}/models/{{backend}}/{{suite}}.log",
    conda:
        pipeline.conda_env
    resources:
        **pipeline.resources.of_jobs(timed=False),
    shell:
        pipeline.step("plan {output.plan:q}")


# It has no declared output, since only building can tell whether the program is up to date.
rule export:
    log:
        layout.LOGS / "export.log",
    localrule: True
    conda:
        pipeline.conda_env
    params:
        python=pipeline.python,
        arguments=pipeline.export_arguments,
    shell:
        "{params.python} -m kernelgate.cli export {params.arguments:q} 2>&1 | tee {log:q}"
