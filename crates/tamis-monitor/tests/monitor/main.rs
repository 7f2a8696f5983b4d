//! The guarantee of every figure, beside a list of all events.

mod faults;
mod replays;
mod zones;

use fastrand::Rng;
use tamis::Hashing;
use tamis::sketch::CounterGrid;
use tamis_monitor::function::{Information, Linear, Median, Quantile, Sketch, Variance};
use tamis_monitor::{Event, Function, Goal, Monitor};

fn grid() -> CounterGrid {
    CounterGrid::new(16, 5).unwrap()
}

/// Calls `each` with every function and its name.
macro_rules! for_functions {
    ($each:expr) => {{
        let range = (1..6).map(|key| Hashing::default().hash(key));
        [
            $each("count", Linear::count()),
            $each("sum", Linear::sum()),
            $each("mean", Linear::mean()),
            $each("share", Linear::share()),
            $each("share up to", Linear::share_up_to(40.0).unwrap()),
            $each("variance", Variance),
            $each("quantile", Quantile::new(0.9, 0.2).unwrap()),
            $each("median", Median::new(5).unwrap()),
            $each("entropy", Information::entropy(16).unwrap()),
            $each("mutual information", Information::mutual()),
            $each("self-join", Sketch::self_join(grid()).unwrap()),
            $each("join", Sketch::join(grid()).unwrap()),
            $each("range", Sketch::range(grid(), range).unwrap()),
        ]
    }};
}

fn functions() -> [(&'static str, Box<dyn Function>); 13] {
    fn boxed(name: &'static str, function: impl Function) -> (&'static str, Box<dyn Function>) {
        (name, Box::new(function))
    }
    for_functions!(boxed)
}

type Maker = Box<dyn Fn(Goal) -> tamis::Result<Monitor>>;

/// Every figure, as a way to make its monitor.
fn figures() -> Vec<(&'static str, Maker)> {
    fn maker(name: &'static str, function: impl Function + Clone) -> (&'static str, Maker) {
        (name, Box::new(move |goal| Monitor::new(function.clone(), goal)))
    }
    let mut all = Vec::from(for_functions!(maker));
    all.push(("top", Box::new(|goal| Monitor::top(0.2, goal))));
    all.push(("distinct", Box::new(|goal| Monitor::distinct(0.1, goal))));
    all
}

/// An event that owns its key.
#[derive(Clone)]
struct Record {
    key: String,
    event: Event<'static>,
}

impl Record {
    /// In a `mood` above zero, keys bunch, values rise and the tests go together.
    fn random(rng: &mut Rng, mood: f64) -> Self {
        let key = if rng.f64() < mood / 2.0 { 0 } else { 300f64.powf(rng.f64()) as u32 };
        let first = rng.f64() < 0.3 + mood / 3.0;
        let event = Event::default()
            .with_tests([first, if rng.f64() < 0.3 + mood / 2.0 { first } else { rng.bool() }]);
        Self {
            key: key.to_string(),
            event: event.with_value((rng.f64() - 0.2) * 100.0 * (1.0 + mood)).unwrap(),
        }
    }

    fn event(&self) -> Event<'_> {
        Event { hash: Hashing::default().hash(&self.key), key: self.key.as_bytes(), ..self.event }
    }
}

fn track(relative: f64) -> Goal {
    Goal::Track { relative, absolute: 0.0 }
}

/// The figure of `records`, as one site that reports everything has it.
fn figure_of<'a>(monitor: &Monitor, records: impl IntoIterator<Item = &'a Record>) -> Option<f64> {
    let mut alone = tamis_monitor::Simulation::unconnected(monitor, 1);
    records.into_iter().for_each(|record| alone.add(0, &record.event(), 0).unwrap());
    alone.outcome().truth
}
