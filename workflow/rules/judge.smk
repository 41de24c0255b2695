rule stamp:
    output:
        stamp=f"{layout.WORK}/stamp/{{key}}",
    log:
        f"{layout.LOGS}/stamp/{{key}}.log",
    localrule: True
    conda:
        pipeline.conda_env
    shell:
        pipeline.step("stamp {output.stamp:q}")


rule merge:
    input:
        stamp=pipeline.stamp,
        rows=pipeline.measurements,
    output:
        measurements=layout.MEASUREMENTS,
    log:
        layout.LOGS / "merge.log",
    localrule: True
    conda:
        pipeline.conda_env
    shell:
        pipeline.step("merge")


rule judge:
    input:
        stamp=pipeline.stamp,
        measurements=layout.MEASUREMENTS,
    output:
        findings=layout.FINDINGS,
        patch=layout.PATCH,
        conclusion=layout.CONCLUSION,
    log:
        layout.LOGS / "judge.log",
    localrule: True
    conda:
        pipeline.conda_env
    shell:
        pipeline.step("judge")
