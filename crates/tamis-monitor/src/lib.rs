//! Watches a figure of data that is spread over many machines, with a guarantee and almost no traffic.
//!
//! Each [`Site`] turns its events into a vector, and the figure is a [`Function`] of the sum of all. The
//! [`Coordinator`] publishes a value and an interval, and a site stays silent for as long as its own change
//! keeps it in a convex *safe zone*. **Whenever every site is connected and no message is on its way, the
//! figure is in that interval**, for any events in any order.
//!
//! Sites and coordinator are state machines that take and give bytes. A [`Simulation`] joins them in memory.
//!
//! ```
//! use tamis_monitor::function::Linear;
//! use tamis_monitor::{Event, Goal, Monitor, Simulation};
//!
//! let error_rate = Monitor::new(Linear::share(), Goal::Above { threshold: 0.05, band: 0.005 })?;
//! let mut sites = Simulation::new(&error_rate, 4)?;
//! for request in 0..400_000 {
//!     let failed = request % if request < 200_000 { 101 } else { 5 } == 0;
//!     sites.add(request % 4, &Event::default().with_tests([failed, false]), 0)?;
//!     if request % 100 == 0 {
//!         sites.tick()?;
//!     }
//! }
//! let outcome = sites.outcome();
//! assert!(outcome.reading.firing && outcome.violations == 0);
//! assert!(outcome.traffic.bytes() < outcome.centralized / 50);
//! # Ok::<(), tamis::Error>(())
//! ```

mod coding;
mod coordinator;
mod event;
pub mod function;
mod goal;
#[cfg(feature = "grpc")]
pub mod grpc;
mod message;
mod monitor;
mod push;
#[cfg(feature = "grpc")]
pub mod report;
mod rounds;
mod simulation;
mod site;
mod truth;
mod window;

pub use coordinator::{Coordinator, Reading, TopKey, Traffic};
pub use event::Event;
pub use function::Function;
pub use goal::{Goal, Interval};
pub use monitor::{Monitor, Protocol};
pub use simulation::{Outcome, Simulation};
pub use site::Site;
