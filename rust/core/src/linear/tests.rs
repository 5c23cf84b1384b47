use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::features::{Item, SparseRows};
use crate::testing::{Random, at_each_level, threads};

const WIDTH: usize = 40;
const CLASSES: usize = 3;
const FOLDS: usize = 2;
const CANDIDATES: [Candidate; 2] =
    [Candidate { c: 0.8, scaling: 0.85 }, Candidate { c: 2.0, scaling: 0.0 }];

/// Rows of a few distinct columns each. Some are empty.
fn matrix(random: &mut Random, rows: usize, width: usize) -> SparseRows {
    let (mut lengths, mut items) = (Vec::new(), Vec::new());
    for _ in 0..rows {
        let mut ids = Vec::from_iter((0..random.below(12)).map(|_| random.below(width) as u32));
        ids.sort_unstable();
        ids.dedup();
        lengths.push(ids.len());
        let values = random.floats(ids.len(), 0.1, 0.6);
        items.extend(ids.iter().zip(values).map(|(&id, x)| Item { id, value: x as f32 }));
    }
    SparseRows::new(lengths.into_iter(), items)
}

fn dot(items: &[Item], weights: &[f64]) -> f64 {
    items.iter().map(|item| f64::from(item.value) * weights[item.id as usize]).sum()
}

#[track_caller]
fn assert_near(found: f32, expected: f64) {
    assert!((f64::from(found) - expected).abs() < 1e-3, "{found} is not {expected}");
}

/// What a problem borrows. A row has up to two classes, and may be in no held-out fold.
#[derive(Default)]
struct Labelled {
    classes: Vec<u32>,
    starts: Vec<u32>,
    weights: Vec<f32>,
    folds: Vec<u8>,
    scored: Vec<u32>,
    visits: Vec<u32>,
    visited: AtomicUsize,
}

impl Labelled {
    fn new(random: &mut Random, rows: usize) -> Self {
        let mut all = Self { starts: vec![0], ..Self::default() };
        for row in 0..rows as u32 {
            let (first, fold) = (random.below(CLASSES), random.below(FOLDS + 2));
            all.classes.extend((0..random.below(3)).map(|at| ((first + at) % CLASSES) as u32));
            all.starts.push(all.classes.len() as u32);
            all.weights.push([0.0, 0.5, 1.0, 3.0][random.below(4)]);
            all.folds.push(fold as u8);
            all.scored.extend((fold < FOLDS).then_some(row));
        }
        all.visits.extend((0..3 * rows).map(|_| random.below(rows) as u32));
        all
    }

    fn problem<'a>(&'a self, design: &'a Design) -> Problem<'a> {
        Problem {
            design,
            classes: &self.classes,
            class_starts: &self.starts,
            class_count: CLASSES,
            weights: &self.weights,
            folds: &self.folds,
            fold_count: FOLDS,
            scored: &self.scored,
            candidates: &CANDIDATES,
            wants_weights: true,
            visits: &self.visits,
            last_step: 0.5,
            bias_scale: 0.1,
            negligible: 0.0,
            most_weights: usize::MAX,
            visited: &self.visited,
        }
    }
}

fn plain_design(rows: usize) -> (Design, Labelled) {
    let mut random = Random::new();
    let design = Design::plain(Arc::new(matrix(&mut random, rows, WIDTH)), WIDTH);
    (design, Labelled::new(&mut random, rows))
}

/// The formulas of Bayes scaling, for one class.
fn plain_scales(problem: &Problem, weights: &[f64], y: &[f64], scaling: f64) -> Vec<f64> {
    let given = problem.weights.iter().map(|&weight| f64::from(weight));
    let unit = given.clone().filter(|&w| w > 0.0).count() as f64 / given.sum::<f64>();
    let [mut p, mut q, mut squares] = [[0.0; WIDTH]; 3];
    for (row, items) in problem.design.rows.rows().enumerate() {
        for &Item { id, value } in items {
            let counts = if y[row] > 0.0 { &mut p } else { &mut q };
            counts[id as usize] += weights[row] * unit;
            squares[id as usize] += f64::from(problem.weights[row] * value * value);
        }
    }
    let share = (p.iter().sum::<f64>() + 1.0) / (p.iter().chain(&q).sum::<f64>() + 2.0);
    let ratio = |(p, q): (&f64, f64)| (p / share + 2.0) / (q / (1.0 - share) + 2.0);
    let powers = Vec::from_iter(p.iter().zip(q).map(|pair| ratio(pair).ln().abs().powf(1.5)));
    let total: f64 = powers.iter().zip(squares).map(|(power, square)| power * square).sum();
    let mean = total / squares.iter().sum::<f64>();
    powers.iter().map(|power| 1.0 - scaling + scaling * power / mean).collect()
}

/// The weights and the bias of one class, a number at a time.
fn plain_solve(
    problem: &Problem,
    candidate: usize,
    class: usize,
    fold: Option<u8>,
) -> (Vec<f64>, f64) {
    let (Candidate { c, scaling }, rows) = (problem.candidates[candidate], problem.weights.len());
    let weight =
        |row: usize| if Some(problem.folds[row]) == fold { 0.0 } else { problem.weights[row] };
    let sign = |row| if problem.classes_of(row).contains(&(class as u32)) { 1.0 } else { -1.0 };
    let (weights, y): (Vec<_>, Vec<_>) =
        (0..rows).map(|row| (f64::from(weight(row)), sign(row))).unzip();
    let (scales, bias_scale) =
        (plain_scales(problem, &weights, &y, scaling.into()), f64::from(problem.bias_scale));
    let (mut w, mut bias, mut alphas) = (vec![0.0; WIDTH], 0.0, vec![0.0; rows]);
    for (visit, &row) in problem.visits.iter().enumerate() {
        let (row, items) = (row as usize, problem.design.rows.row(row as usize));
        if weights[row] == 0.0 {
            continue;
        }
        let step =
            1.0 - f64::from(1.0 - problem.last_step) * visit as f64 / problem.visits.len() as f64;
        let d = 0.5 / (f64::from(c) * weights[row]);
        let length: f64 =
            items.iter().map(|x| scales[x.id as usize] * f64::from(x.value).powi(2)).sum();
        let gradient = y[row] * (dot(items, &w) + bias) - 1.0 + d * alphas[row];
        let change = f64::max(-alphas[row], -step * gradient / (length + bias_scale + d));
        alphas[row] += change;
        bias += y[row] * change * bias_scale;
        for &Item { id, value } in items {
            w[id as usize] += y[row] * change * scales[id as usize] * f64::from(value);
        }
    }
    (w, bias)
}

/// By id: the weight of one class.
fn column(weights: &Weights, class: usize) -> Vec<f32> {
    let mut entries = weights.classes.iter().zip(&weights.values);
    let of_id = |&count: &u32| {
        let row = entries.by_ref().take(count as usize);
        row.filter(|&(&own, _)| own as usize == class).map(|(_, value)| value).sum()
    };
    weights.counts.iter().map(of_id).collect()
}

#[test]
fn weights_and_held_out_scores_are_those_of_the_formulas() {
    let (design, labelled) = plain_design(150);
    let problem = labelled.problem(&design);
    let found = solve(&problem, threads(1)).unwrap();
    assert_eq!(labelled.visited.load(Ordering::Relaxed), problem.visit_count());
    for (candidate, class) in (0..CANDIDATES.len() * CLASSES).map(|at| (at / CLASSES, at % CLASSES))
    {
        let (learned, (w, bias)) =
            (&found.weights[candidate], plain_solve(&problem, candidate, class, None));
        assert_near(learned.bias[class], bias);
        column(learned, class).into_iter().zip(w).for_each(|(found, w)| assert_near(found, w));

        let by_fold = [0, 1].map(|fold| plain_solve(&problem, candidate, class, Some(fold)));
        for (place, &row) in problem.scored.iter().enumerate() {
            let (w, bias) = &by_fold[usize::from(problem.folds[row as usize])];
            let score = found.scores[(candidate * problem.scored.len() + place) * CLASSES + class];
            assert_near(score, dot(design.rows.row(row as usize), w) + bias);
        }
    }
}

#[test]
fn a_solution_has_the_same_bits_at_every_instruction_level_and_on_any_number_of_threads() {
    let (design, labelled) = plain_design(6000);
    let problem = Problem { visits: &labelled.visits[..1000], ..labelled.problem(&design) };
    assert_eq!(threads(2).for_work(2 * 4 * design.size()), 2);
    let solved = |limit| {
        let Solution { scores, weights } = solve(&problem, threads(limit)).unwrap();
        let parts = |each: Weights| (each.bias, each.counts, each.classes, each.values);
        (scores, Vec::from_iter(weights.into_iter().map(parts)))
    };
    let expected = solved(1);
    at_each_level(|| assert!(solved(2) == expected));
}

#[test]
fn a_class_keeps_only_its_largest_weights() {
    let (design, labelled) = plain_design(100);
    let kept = |negligible, most_weights| {
        let problem = Problem { negligible, most_weights, ..labelled.problem(&design) };
        column(&solve(&problem, threads(1)).unwrap().weights[1], 2)
    };
    let all = kept(0.0, usize::MAX);
    let above = |floor| Vec::from_iter(all.iter().map(|&w| if w.abs() > floor { w } else { 0.0 }));
    let mut sizes = Vec::from_iter(all.iter().map(|w| w.abs()));
    sizes.sort_by(|a, b| b.total_cmp(a));
    assert_eq!(kept(0.5, usize::MAX), above(sizes[0] / 2.0));
    assert_eq!(kept(0.0, 5), above(sizes[5]));
}

#[test]
fn a_design_sums_its_terms_and_their_ids_get_the_weights_of_what_they_stand_for() {
    let (mut random, rows, first) = (Random::new(), 5000, 7);
    let vectors = Arc::new(matrix(&mut random, first + rows, 25));
    let ids = Vec::from_iter((0..rows).map(|_| random.below(6) as u32));
    let expansions = [25, 6].map(|ids| matrix(&mut random, ids, WIDTH));
    let design = |limit| {
        let vectors = [Vectors::Rows(vectors.clone(), first), Vectors::Ids(&ids)];
        let term = |(vectors, expansion)| TermRows { vectors, expansion };
        let terms = vectors.into_iter().zip(expansions.clone()).map(term).collect();
        Design::new(terms, rows, WIDTH, threads(limit)).unwrap()
    };
    let (expanded, probe) = (design(3), random.floats(WIDTH, -1.0, 1.0));
    assert!(expanded.rows.rows().eq(design(1).rows.rows()));
    let folded = |w: &[f64]| {
        Vec::from_iter(expansions.iter().flat_map(SparseRows::rows).map(|row| dot(row, w)))
    };
    let by_id = folded(&probe);
    for (row, items) in expanded.rows.rows().enumerate() {
        let expected = dot(vectors.row(first + row), &by_id) + by_id[25 + ids[row] as usize];
        assert_near(dot(items, &probe) as f32, expected);
    }

    let labelled = Labelled::new(&mut random, rows);
    let (visits, problem) = (&labelled.visits[..300], labelled.problem(&expanded));
    let problem = Problem { visits, fold_count: 0, scored: &[], ..problem };
    let found = column(&solve(&problem, threads(1)).unwrap().weights[0], 1);
    let expected = folded(&plain_solve(&problem, 0, 1, None).0);
    assert_eq!(found.len(), expected.len());
    found.into_iter().zip(expected).for_each(|(found, expected)| assert_near(found, expected));
}
