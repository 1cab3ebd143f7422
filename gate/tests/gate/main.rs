//! The gate's rules, tested through its public functions.

mod bench;
mod breaker;
mod defaults;
mod destinations;
mod directory;
mod grants;
mod links;
mod modes;
mod patterns;
mod properties;
mod refusals;
mod risk;
mod secrets;
mod taint;
