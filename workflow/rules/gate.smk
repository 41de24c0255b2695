# A failed job's outputs are deleted, so these rules have none: they run every time, and only they
# fail. The reports and the patch are already written by then.

for target, action in pipeline.actions().items():

    rule:
        name:
            target
        input:
            stamp=pipeline.stamp,
            conclusions=pipeline.conclusions,
            plans=pipeline.plan_files,
        log:
            layout.LOGS / f"{target}.log",
        localrule: True
        conda:
            pipeline.conda_env
        threads: pipeline.resources.all_threads
        params:
            step=pipeline.step,
            action=action,
            target=target,
        shell:
            "{params.step} {log:q} {params.action} {input.stamp:q} {params.target:q}"
