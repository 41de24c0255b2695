from snakemake.utils import min_version

min_version("9.27")


include: "workflow/kernelgate.smk"


# An included file cannot set this.
workflow.default_target = "check"
