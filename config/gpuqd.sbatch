#!/bin/sh
# A gpuq daemon as a Slurm job:
#
#   sbatch gpuqd.sbatch
#   gpuq status            # once it runs; from any host that shares $GPUQ_HOME
#   gpuq down
#
# Ask for as many tasks as GPUs on each node.
#SBATCH --job-name=gpuqd
#SBATCH --output=gpuqd-%j.log
#SBATCH --time=04:00:00
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=2
#
# Go on without a node that fails.
#SBATCH --no-kill
#
# Drain and stop shortly before the time is up. The signal goes to this process alone, which by
# then is the supervisor.
#SBATCH --signal=B:USR1@60

exec gpuqd-batch
