import numpy as np
from ase.build import molecule
from ase.collections import g2
from scipy.spatial.transform import Rotation

from crossres.datasets.copies import copy_labels
from crossres.datasets.molecules import Molecules
from crossres.datasets.records import BOHR


def labels(frames):
    numbers, positions = map(np.concatenate, zip(*frames, strict=True))
    return copy_labels(Molecules.from_atoms(numbers, positions / BOHR, np.array([len(z) for z, _ in frames])))


def copy(frame, rng, distance=0.01):
    """Each atom moves by ``distance``; then all are turned, shifted and reordered."""
    numbers, positions = frame
    steps, order = rng.normal(size=positions.shape), rng.permutation(len(numbers))
    moved = positions + distance * steps / np.linalg.norm(steps, axis=1, keepdims=True)
    return numbers[order], Rotation.from_quat(rng.normal(size=4)).apply(moved[order]) + rng.normal(0, 9, 3)


def test_copies_share_a_label_and_other_molecules_do_not():
    rng, frames = np.random.default_rng(0), [(atoms.numbers, atoms.positions) for atoms in g2]
    found = labels([*frames, *(copy(f, rng) for f in frames), *(copy(f, rng, 0) for f in frames)]).reshape(3, -1)
    assert (found == found[0]).all() and len(set(found[0])) == len(frames)


def test_frames_of_a_trajectory_stay_apart_and_their_copies_are_found():
    rng, atoms = np.random.default_rng(0), molecule("CH3CONH2")
    frames = [(atoms.numbers, rng.normal(atoms.positions, 0.1)) for _ in range(2000)]
    found = labels([*frames, *(copy(frame, rng) for frame in frames[:200])])
    assert len(set(found)) == 2000 and (found[:200] == found[2000:]).all()


def test_two_crowds_of_exact_copies_are_joined():
    rng, atoms = np.random.default_rng(0), molecule("CH3CH2OH")
    frame = atoms.numbers, atoms.positions
    found = labels([frame] * 100 + [copy(frame, rng)] * 100 + [copy(frame, rng, 0.2)] * 100)
    assert found.tolist() == [0] * 200 + [1] * 100
