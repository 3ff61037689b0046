"""Running studies as Slurm job arrays."""
