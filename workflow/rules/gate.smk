# A failed job's outputs are deleted, so these rules have none: they run every time, and only they
# fail. The reports and the patch are already written by then.

for target in pipeline.scopes:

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
            ending=pipeline.ending(target),  # in `shell`, `target` would be the loop's last
        shell:
            pipeline.step("{params.ending:q}")
