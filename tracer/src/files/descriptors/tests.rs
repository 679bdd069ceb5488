use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::*;

fn empty_table() -> Table {
    // SAFETY: all fields are atomics, and zeros are an empty table.
    let (directory, further_pages) = unsafe { (Box::new_zeroed().assume_init(), Box::new_zeroed().assume_init()) };
    Table { directory: Box::leak(directory), further_pages: Box::leak(further_pages) }
}

/// Each descriptor with its key and position.
fn contents(table: Table) -> Vec<(i32, u64, u64)> {
    let found = RefCell::new(Vec::new());
    table.for_each(&|fd, description| found.borrow_mut().push((fd, description.key.get(), description.position.get())));
    found.into_inner()
}

#[test]
fn seeded_opens_duplicates_and_closes_agree_with_a_map() {
    for seed in 0..20 {
        let (table, mut random) = (empty_table(), fastrand::Rng::with_seed(seed));
        let numbers: Vec<_> = (0..6).chain(30..34).chain((0..8).map(|_| random.i32(0..32_000))).collect();
        let mut model = BTreeMap::<i32, Rc<(u64, Cell<u64>)>>::new();
        for step in 1..500 {
            let [fd, other] = [(); 2].map(|()| numbers[random.usize(..numbers.len())]);
            match random.u8(..4) {
                0 => {
                    table.insert(fd, step, 0, 1).unwrap();
                    model.insert(fd, Rc::new((step, Cell::new(0))));
                }
                1 => {
                    table.duplicate(other, fd);
                    match model.get(&other) {
                        Some(shared) => model.insert(fd, shared.clone()),
                        None => model.remove(&fd),
                    };
                }
                2 => {
                    table.forget(fd);
                    model.remove(&fd);
                }
                _ => {
                    table.description(fd).inspect(|description| _ = description.position.add(step));
                    model.get(&fd).inspect(|open| open.1.update(|position| position + step));
                }
            }
            let expected: Vec<_> = model.iter().map(|(&fd, open)| (fd, open.0, open.1.get())).collect();
            assert_eq!(contents(table), expected, "seed {seed}, step {step}");
        }
    }
}

#[test]
fn descriptions_are_used_again_so_a_long_job_stays_on_one_page() {
    let table = empty_table();
    for key in 0..100_000 {
        table.insert(3, key, 0, 1).unwrap();
        table.duplicate(3, 4);
    }
    assert_eq!(table.directory.pages_used.get(), 1);
}

#[test]
fn numbers_outside_the_table_have_no_description() {
    let (table, end) = (empty_table(), (PAGES * PAGE_ENTRIES) as i32);
    table.insert(end - 1, 7, 0, 1).unwrap();
    for fd in [-1, -100, i32::MIN, end, i32::MAX] {
        assert!(table.insert(fd, 1, 0, 1).is_none());
        table.duplicate(end - 1, fd);
        table.duplicate(fd, 0);
        assert!(table.description(fd).is_none());
        table.forget(fd);
    }
    assert_eq!(contents(table), [(end - 1, 7, 0)]);
}
