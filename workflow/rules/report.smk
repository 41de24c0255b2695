rule render:
    input:
        stamp=pipeline.stamp,
        measurements=layout.MEASUREMENTS,
        findings=layout.FINDINGS,
        conclusion=layout.CONCLUSION,
    output:
        html=layout.HTML,
        markdown=layout.MARKDOWN,
        junit=layout.JUNIT,
        summary=layout.SUMMARY,
        verdict=layout.VERDICT,
    log:
        layout.LOGS / "render.log",
    localrule: True
    conda:
        pipeline.conda_env
    shell:
        pipeline.step("render {input.stamp:q}")
