//! Money: what a call may cost, what it did cost, and whether the next one fits.

mod ledger;
mod list;
mod pacer;
mod price;
mod purse;
mod usd;

pub(crate) use ledger::{Bill, Bound, Charge, Ledger, Worth};
pub use ledger::{Limits, Spend};
pub use list::PriceList;
pub(crate) use pacer::Pacer;
pub use pacer::RateLimit;
pub use price::{Price, Usage};
pub use purse::Purse;
pub(crate) use usd::dollars;
pub use usd::{InvalidAmount, Usd};
