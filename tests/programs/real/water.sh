#!/usr/bin/env bash
# Prepares topol.tpr, a box of water that GROMACS simulates with a trajectory, energies and a log.
set -euo pipefail
gmx -quiet solvate -box 3 3 3 -o water.gro
printf '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spc.itp"\n[ system ]\nwater\n[ molecules ]\nSOL %d\n' \
    $(($(sed -n 2p water.gro) / 3)) >topol.top
printf '%s\n' 'integrator = steep' 'nsteps = 100' >relax.mdp
gmx -quiet grompp -f relax.mdp -c water.gro -o relax.tpr -maxwarn 2
gmx -quiet mdrun -nt 1 -deffnm relax
printf '%s\n' 'nsteps = 4000' 'dt = 0.002' 'nstxout = 100' 'nstxout-compressed = 50' 'nstlog = 100' 'nstenergy = 100' \
    'gen-vel = yes' 'gen-seed = 1' >grompp.mdp
gmx -quiet grompp -c relax.gro -maxwarn 2
rm relax.*
