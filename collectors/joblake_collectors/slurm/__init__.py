"""Slurm: the readers of sacct, scontrol, sacctmgr and sreport, and the commands that run them."""
