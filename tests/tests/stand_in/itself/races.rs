//! Work on the same bytes in two streams needs an order, even if no test reads those bytes.

use super::calls::Raw;

#[test]
fn a_write_races_with_any_use_that_it_does_not_follow() {
    let raw = Raw::new();
    raw.driver.tell("find races");
    let races = || raw.driver.violations().len();
    for is_ordered in [false, true] {
        let ([first, second], [read, written, left, right]) = (raw.streams(), raw.words());
        raw.copy(written, read, first);
        raw.copy(left, read, second);
        assert_eq!(races(), 0, "both only read");
        if is_ordered {
            assert_eq!(raw.order(first, second), 0);
        }
        raw.copy(right, written, second);
        [read, written].into_iter().for_each(|word| raw.fill(word, 1, second));
        assert_eq!(races(), if is_ordered { 0 } else { 3 });
    }
}
