//! A strict model of an Adreno a6xx GPU.
