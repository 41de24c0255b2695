"""The steps that the Snakemake rules run, and the glue between the two."""
