"""Measurements that turn a rig's counts into reflectance."""
