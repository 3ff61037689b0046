"""The HDF5 files of Gadget and its descendants: Arepo, GIZMO and SWIFT."""
