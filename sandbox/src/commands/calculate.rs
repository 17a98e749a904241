//! `bc` and `expr`, for plain arithmetic.

use bstr::ByteSlice;

use super::{Options, unlines};
use crate::record::Exit;
use crate::shell::{Flow, Shell, unsupported};

/// Its digits, and how many of them follow the point.
#[derive(Clone, Copy)]
struct Decimal(i128, u32);

impl Decimal {
    /// Cuts off, as `bc` does.
    fn with_places(self, places: u32) -> Option<Decimal> {
        let digits = match places.checked_sub(self.1) {
            Some(more) => self.0.checked_mul(10i128.checked_pow(more)?)?,
            None => self.0 / 10i128.checked_pow(self.1 - places)?,
        };
        Some(Decimal(digits, places))
    }

    fn apply(self, operator: char, other: Decimal, scale: u32) -> Option<Decimal> {
        let places = self.1.max(other.1);
        let aligned = || Some((self.with_places(places)?.0, other.with_places(places)?.0));
        match operator {
            '+' => aligned().and_then(|(a, b)| Some(Decimal(a.checked_add(b)?, places))),
            '-' => aligned().and_then(|(a, b)| Some(Decimal(a.checked_sub(b)?, places))),
            '*' => Decimal(self.0.checked_mul(other.0)?, self.1 + other.1)
                .with_places((self.1 + other.1).min(scale.max(places))),
            '/' => aligned()
                .and_then(|(a, b)| Some(Decimal(a.checked_mul(10i128.checked_pow(scale)?)?.checked_div(b)?, scale))),
            _ => Some(Decimal(self.0.checked_rem(other.0).filter(|_| scale == 0 && places == 0)?, 0)),
        }
    }

    fn text(self) -> String {
        let digits = format!("{:01$}", self.0.unsigned_abs(), self.1 as usize);
        let (sign, (whole, fraction)) =
            (if self.0 < 0 { "-" } else { "" }, digits.split_at(digits.len() - self.1 as usize));
        if self.0 == 0 {
            "0".into()
        } else {
            [sign, whole, if fraction.is_empty() { "" } else { "." }, fraction].concat()
        }
    }
}

struct Calculation<'a> {
    rest: &'a str,
    scale: u32,
}

impl Calculation<'_> {
    const LEVELS: [&'static [char]; 2] = [&['+', '-'], &['*', '/', '%']];
    /// Bounds the depth of brackets too.
    const MAX_BYTES: usize = 100_000;

    fn of(source: &str, scale: u32) -> Option<Decimal> {
        let mut calculation = Calculation { rest: source, scale };
        (source.len() < Self::MAX_BYTES).then(|| calculation.level(0))?.filter(|_| calculation.rest.trim().is_empty())
    }

    fn take(&mut self, signs: &[char]) -> Option<char> {
        let sign = self.rest.trim_start().chars().next().filter(|sign| signs.contains(sign))?;
        self.rest = &self.rest.trim_start()[1..];
        Some(sign)
    }

    fn level(&mut self, level: usize) -> Option<Decimal> {
        let Some(operators) = Self::LEVELS.get(level) else { return self.operand() };
        let mut value = self.level(level + 1)?;
        while let Some(operator) = self.take(operators) {
            value = value.apply(operator, self.level(level + 1)?, self.scale)?;
        }
        Some(value)
    }

    fn operand(&mut self) -> Option<Decimal> {
        match self.take(&['(', '-']) {
            Some('(') => self.level(0).filter(|_| self.take(&[')']).is_some()),
            Some(_) => self.operand().and_then(|value| Some(Decimal(value.0.checked_neg()?, value.1))),
            None => {
                let (all, whole, fraction) =
                    lazy_regex::regex_captures!(r"^ *([0-9]*)(?:\.([0-9]{0,30}))?", self.rest)?;
                self.rest = &self.rest[all.len()..];
                Some(Decimal([whole, fraction].concat().parse().ok()?, fraction.len() as u32))
            }
        }
    }
}

pub(super) fn bc(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::parse(arguments, "l|mathlib q|quiet")?;
    let (mut scale, mut results) = (if options.has("l") { 20 } else { 0 }, Vec::new());
    for line in shell.input_lines(&options.operands)? {
        for statement in line.to_str_lossy().split(';').map(str::trim).filter(|statement| !statement.is_empty()) {
            let is_done = match lazy_regex::regex_captures!(r"^scale *= *([0-9]{1,2})$", statement) {
                _ if statement.contains("--") || statement.contains("++") => None,
                Some((_, digits)) => digits.parse().ok().filter(|places| *places <= 30).map(|places| scale = places),
                None => Calculation::of(statement, scale).map(|value| results.push(value.text())),
            };
            is_done.map_or_else(|| unsupported("this use of `bc`"), Ok)?;
        }
    }
    shell.print(unlines(results))
}

pub(super) fn expr(shell: &mut Shell, arguments: &[String]) -> Flow {
    let is_token = |(at, word): (usize, &String)| match at % 2 {
        0 => word.parse::<i64>().is_ok_and(|number| number.to_string() == *word),
        _ => matches!(&**word, "+" | "-" | "*" | "/" | "%"),
    };
    let value = arguments.iter().enumerate().all(is_token).then(|| Calculation::of(&arguments.join(" "), 0)).flatten();
    let Some(value) = value else { return unsupported("this use of `expr`") };
    shell.frame.exit = Exit::of(value.0 != 0);
    shell.print(value.text() + "\n")
}
