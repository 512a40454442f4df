//! The manual: recipes, promises, platform differences and porting.

// Each page defines its links for the repository. The definitions here come first, and so win.

/// [full-screen]: recipes#a-full-screen-app
/// [named-pipe]: recipes#a-two-way-named-pipe-on-windows
/// [output]: promises#output
/// [promises]: promises
#[doc = include_str!("../docs/platforms.md")]
pub mod platforms {}

// Its examples compile only on Windows.
#[cfg(any(windows, not(doctest)))]
#[doc = include_str!("../docs/porting.md")]
pub mod porting {}

/// [platforms]: platforms
#[doc = include_str!("../docs/promises.md")]
pub mod promises {}

#[doc = include_str!("../docs/recipes.md")]
pub mod recipes {}
