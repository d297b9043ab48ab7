"""A seeded stereo street, rendered from a 3D scene, with exact depth, flow and tracks."""
