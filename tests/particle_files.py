"""Known stars and gas, and the files in which each simulation code would store them."""

from dataclasses import dataclass, replace

import h5py
import numpy as np
from astropy.cosmology import FlatLambdaCDM

HUBBLE, OMEGA, REDSHIFT, BOX_KPC = 0.7, 0.3, 0.25, 20_000.0
"""The box is physical."""
A = 1 / (1 + REDSHIFT)
KPC_CM, MSUN_G = 3.085678e21, 1.989e33
_SWIFT_FACTOR = "Conversion factor to CGS (not including cosmological corrections)"
_ATTRIBUTES = {
    "arepo": ("to_cgs", "a_scaling", "h_scaling"),
    "eagle": ("CGSConversionFactor", "aexp-scale-exponent", "h-scale-exponent"),
    "swift": (_SWIFT_FACTOR, "a-scale exponent", "h-scale exponent"),
}
_NAMES = {
    "arepo": ("Masses", "GFM_InitialMass", "GFM_StellarFormationTime", "GFM_Metallicity", "Density"),
    "eagle": ("Mass", "InitialMass", "StellarFormationTime", "SmoothedMetallicity", "Density"),
    "swift": ("Masses", "InitialMasses", "BirthScaleFactors", "MetalMassFractions", "Densities"),
    "gizmo": ("Masses", None, "StellarFormationTime", "Metallicity", "Density"),
}
CODES = tuple(_NAMES)


@dataclass(frozen=True)
class Truth:
    """Particles in physical units, at their places in the box. As gas they have a ``density``."""

    position: np.ndarray
    mass: np.ndarray
    born: np.ndarray
    metallicity: np.ndarray

    @property
    def age(self):
        cosmology = FlatLambdaCDM(100 * HUBBLE, OMEGA)
        return (cosmology.age(REDSHIFT) - cosmology.age(1 / self.born - 1)).to_value("Gyr")

    @property
    def density(self):
        return 10 * self.mass

    def __getitem__(self, rows):
        return Truth(*(values[rows] for values in vars(self).values()))

    def __len__(self):
        return len(self.mass)

    def moved(self, shift):
        return replace(self, position=(self.position + shift) % BOX_KPC)


def galaxy(seed=0, count=400, centre=(5000, 6000, 7000), mass=2e10):
    rng = np.random.default_rng(seed)
    offsets = rng.laplace(size=(count, 3)) * [1.5, 1.5, 0.5]
    masses = rng.uniform(0.5, 1.5, count) * mass / count
    stars = Truth(offsets, masses, rng.uniform(0.2, 0.95 * A, count), rng.uniform(0.002, 0.03, count))
    return stars.moved(centre)


def joined(parts):
    return Truth(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def length_kpc(code):
    """The physical size of a stored length of 1."""
    return {"arepo": A / HUBBLE, "gizmo": A / HUBBLE, "eagle": 1000 * A / HUBBLE, "swift": 1000 * A}[code]


def write_particles(path, stars, gas=None, *, code="arepo", chunks=1, **header):
    """Write one file with the names, units and header of a code. A header's value of None is left out."""
    path.parent.mkdir(parents=True, exist_ok=True)
    h_power, kpc = (0 if code == "swift" else -1), length_kpc(code)
    msun, length_cm = 1e10 * HUBBLE**h_power, KPC_CM * kpc / A / HUBBLE**h_power
    units = {"length": (length_cm, 1, h_power), "mass": (1e10 * MSUN_G, 0, h_power), "": (1, 0, 0)}
    units["density"] = (1e10 * MSUN_G / length_cm**3, -3, -2 * h_power)
    mass, initial, born, metals, density = _NAMES[code]
    stated = {"BoxSize": BOX_KPC / kpc, "Redshift": REDSHIFT, "Time": A, "NumFilesPerSnapshot": chunks}
    with h5py.File(path, "w") as file:
        if code == "swift":
            stated |= {"BoxSize": [BOX_KPC / kpc] * 3, "Time": [0.011], "Scale-factor": [A]}
            cosmology = {
                "h": [HUBBLE],
                "Omega_m": [OMEGA],
                "Omega_lambda": [1 - OMEGA],
                "Cosmological run": [1],
            }
            file.create_group("Cosmology").attrs.update(cosmology)
        elif code == "gizmo":
            stated |= {"HubbleParam": HUBBLE, "Omega_Matter": OMEGA, "ComovingIntegrationOn": 1}
            stated |= {"UnitLength_In_CGS": length_cm, "UnitMass_In_CGS": 1e10 * MSUN_G}
            stated |= {"UnitVelocity_In_CGS": 1e5, "GIZMO_version": 2022}
        else:
            stated |= {"HubbleParam": HUBBLE, "Omega0": OMEGA, "OmegaLambda": 1 - OMEGA}
        file.create_group("Header").attrs.update(
            {k: v for k, v in (stated | header).items() if v is not None}
        )
        for kind, rows in (("PartType4", stars), ("PartType0", gas)):
            if rows is None or not len(rows):
                continue
            abundances = np.column_stack([rows.metallicity, *np.full((10, len(rows)), 0.25)])
            fields = {"Coordinates": (rows.position / kpc, "length"), mass: (rows.mass / msun, "mass")}
            fields[metals] = (abundances if code == "gizmo" else rows.metallicity, "")
            if kind == "PartType4":
                fields |= {born: (rows.born, ""), initial: (1.6 * rows.mass / msun, "mass")}
            else:
                fields[density] = (rows.density * kpc**3 / msun, "density")
                fields["NeutralHydrogenAbundance"] = (np.full(len(rows), 0.5), "")
            for name, (values, unit) in fields.items():
                if name:
                    dataset = file.create_dataset(f"{kind}/{name}", data=values)
                    dataset.attrs.update(zip(_ATTRIBUTES.get(code, ()), units[unit], strict=False))
    return str(path)


def write_chunks(folder, stars, gas=None, *, code="arepo", chunks=4, **header):
    """Write a snapshot whose second chunk has no particles, and return its glob."""
    for number in range(chunks):
        share = max(number - 1, 0)
        parts = [
            rows
            and rows[np.array_split(np.arange(len(rows)), chunks - 1)[share][: 0 if number == 1 else None]]
            for rows in (stars, gas)
        ]
        write_particles(folder / f"snap_099.{number}.hdf5", *parts, code=code, chunks=chunks, **header)
    return str(folder / "snap_099.*.hdf5")


def write_box(folder, groups, *, gadget4=False, code="arepo", chunks=4):
    """Write a snapshot and its Subfind catalogue, and return the keys of their entry.

    A group is a list of (centre, stars) for its subhalos. Each has as many gas cells as stars, in the same
    places, and each group ends in three unbound particles among those of its first subhalo.
    """
    rows, kpc, by_type = [], length_kpc(code), np.isin(np.arange(6), (0, 4))
    subhalos, sizes = [], []
    for number, group in enumerate(groups):
        start = sum(map(len, rows))
        for centre, stars in group:
            subhalos.append(
                (number, sum(map(len, rows)), len(stars), stars.mass.sum(), np.divide(centre, kpc))
            )
            rows.append(stars)
        rows.append(galaxy(99, 3, group[0][0]))
        sizes.append(sum(map(len, rows)) - start)
    group, first, length, mass, centre = map(np.array, zip(*subhalos, strict=True))
    fields = {
        "Subhalo/SubhaloLenType": np.outer(length, by_type),
        "Subhalo/SubhaloMassType": np.outer(mass * HUBBLE / 1e10, by_type),
        "Subhalo/SubhaloPos": centre,
        "Subhalo/SubhaloGroupNr" if gadget4 else "Subhalo/SubhaloGrNr": group,
        "Group/GroupFirstSub": np.searchsorted(group, range(len(groups))),
        "Subhalo/SubhaloOffsetType" if gadget4 else "Group/GroupLenType": np.outer(
            first if gadget4 else sizes, by_type
        ),
    }
    pattern = write_chunks(folder, joined(rows), joined(rows), code=code, chunks=chunks)
    for number in range(2):
        with h5py.File(folder / f"fof_subhalo_tab_099.{number}.hdf5", "w") as file:
            total = "Nsubhalos_Total" if gadget4 else "Nsubgroups_Total"
            file.create_group("Header").attrs.update(
                {total: len(group), "Ngroups_Total": len(groups), "Redshift": REDSHIFT}
            )
            units = {"UnitLength_in_cm": KPC_CM * kpc * HUBBLE / A, "UnitMass_in_g": 1e10 * MSUN_G}
            file.create_group("Parameters").attrs.update(HubbleParam=HUBBLE, **units)
            file.update({name: np.array_split(values, 2)[number] for name, values in fields.items()})
            if gadget4:
                six_bytes = h5py.h5t.STD_U64LE.copy()
                six_bytes.set_precision(48), six_bytes.set_size(6)
                space = h5py.h5s.create_simple(file["Subhalo/SubhaloPos"].shape[:1])
                ids = h5py.h5d.create(file["Subhalo"].id, b"SubhaloIDMostbound", six_bytes, space)
                ids.write(h5py.h5s.ALL, h5py.h5s.ALL, 2**40 + np.arange(space.shape[0]))
    return {"snapshot": pattern, "catalog": str(folder / "fof_subhalo_tab_099.*.hdf5")}
