//! Arithmetic: 64-bit integers, and in zsh floating point too.

use respool_grammar::arithmetic::{self, Expression, Place};
use respool_grammar::shell::Word;

use super::{Flow, Shell, Stop};
use crate::commands::printf::general_float;
use crate::record::Exit;
use crate::text::{UNKNOWN, is_known};

#[derive(Clone, Copy)]
enum Number {
    Integer(i64),
    Float(f64),
    /// Made from something unknown, or by an operation that fails or is not supported.
    Unknown,
}

impl Number {
    fn is_true(self) -> Option<bool> {
        self.as_float().map(|value| value != 0.0)
    }

    fn as_float(self) -> Option<f64> {
        match self {
            Number::Integer(value) => Some(value as f64),
            Number::Float(value) => Some(value),
            Number::Unknown => None,
        }
    }

    fn to_text(self) -> String {
        match self {
            Number::Integer(value) => value.to_string(),
            Number::Float(value) if value.is_finite() => {
                let text = general_float(value, 17);
                if text.contains(['.', 'e']) { text } else { text + "." }
            }
            _ => UNKNOWN.into(),
        }
    }
}

fn literal(text: &str, is_zsh: bool) -> Option<Number> {
    let (radix, digits) = match text.split_once('#') {
        Some((radix, digits)) => (radix.parse().ok().filter(|radix| (2..=36).contains(radix))?, digits),
        None if text.starts_with("0x") || text.starts_with("0X") => (16, &text[2..]),
        None if is_zsh && text.contains('.') => return text.parse().ok().map(Number::Float),
        None => (if text.starts_with('0') && !is_zsh { 8 } else { 10 }, text),
    };
    i64::from_str_radix(digits, radix).ok().map(Number::Integer)
}

fn apply(operator: &str, left: Number, right: Number) -> Option<Number> {
    let order = match (left, right) {
        (Number::Integer(a), Number::Integer(b)) => a.cmp(&b),
        _ => left.as_float()?.partial_cmp(&right.as_float()?)?,
    };
    let truth = match operator {
        "==" => Some(order.is_eq()),
        "!=" => Some(order.is_ne()),
        "<" => Some(order.is_lt()),
        "<=" => Some(order.is_le()),
        ">" => Some(order.is_gt()),
        ">=" => Some(order.is_ge()),
        _ => None,
    };
    if let Some(truth) = truth {
        return Some(Number::Integer(truth.into()));
    }
    let (Number::Integer(a), Number::Integer(b)) = (left, right) else {
        let (a, b) = (left.as_float()?, right.as_float()?);
        return [("+", a + b), ("-", a - b), ("*", a * b), ("/", a / b)]
            .iter()
            .find(|(name, _)| *name == operator)
            .map(|(_, value)| Number::Float(*value));
    };
    Some(Number::Integer(match operator {
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "/" => a.checked_div(b)?,
        "%" => a.checked_rem(b)?,
        "**" => a.wrapping_pow(b.try_into().ok()?),
        "<<" => a.wrapping_shl(b as u32),
        ">>" => a.wrapping_shr(b as u32),
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        _ => return None,
    }))
}

impl Shell<'_> {
    /// The value of an expression as text, which is unknown if anything in it is.
    pub fn calculate(&mut self, source: &str) -> Flow<String> {
        self.number(source).map(Number::to_text)
    }

    pub fn arithmetic_exit(&mut self, word: &Word) -> Flow<Exit> {
        let source = self.string(word)?;
        let truth = self.number(&source)?.is_true();
        Ok(self.unless_doubtful(truth.map_or(Exit::Unknown, Exit::of)))
    }

    fn number(&mut self, source: &str) -> Flow<Number> {
        // An unknown operand stays a term of its own, so that assignments in the expression still happen.
        let source = if is_known(source) { source.into() } else { source.replace(|c: char| !c.is_ascii(), "1#1") };
        // zsh binds shifts and bitwise operators more tightly than C does.
        let is_reordered = self.is_zsh()
            && ["<<", ">>", " & ", " | ", "^"].iter().any(|operator| source.contains(operator))
            && source.contains(['+', '-', '*', '/', '=']);
        match arithmetic::parse(&source) {
            Ok(expression) if !is_reordered => self.nested(|shell| shell.work_out(&expression)),
            _ => Err(Stop::Unsupported("this arithmetic is not supported".into())),
        }
    }

    fn load(&mut self, place: &Place) -> Flow<Number> {
        let text = match &place.index {
            None => self.lookup(&place.name, true).elements().into_iter().next(),
            Some(index) => {
                self.subscript(&place.name, index.clone()).map(|subscript| self.element(&place.name, &subscript))?
            }
        };
        self.spend(1)?;
        self.number(&text.unwrap_or_default())
    }

    fn save(&mut self, place: &Place, number: Number) -> Flow<Number> {
        match &place.index {
            None => self.set_variable(&place.name, number.to_text())?,
            Some(index) => {
                let subscript = self.subscript(&place.name, index.clone())?;
                self.set_element(&place.name, subscript, Some(number.to_text()));
            }
        }
        Ok(number)
    }

    fn work_out(&mut self, expression: &Expression) -> Flow<Number> {
        let truth = |truth: Option<bool>| truth.map_or(Number::Unknown, |truth| Number::Integer(truth.into()));
        Ok(match expression {
            Expression::Number(text) if text == "1#1" => Number::Unknown,
            Expression::Number(text) => literal(text, self.is_zsh()).ok_or(Stop::Unknown)?,
            Expression::Variable(place) => self.load(place)?,
            Expression::Unary(operator, operand) => match (operator, self.work_out(operand)?) {
                ('+', value) => value,
                ('!', value) => truth(value.is_true().map(|truth| !truth)),
                ('-', Number::Integer(value)) => Number::Integer(value.wrapping_neg()),
                ('-', Number::Float(value)) => Number::Float(-value),
                (_, Number::Integer(value)) => Number::Integer(!value),
                _ => Number::Unknown,
            },
            Expression::Binary(first, rest) => {
                let mut value = self.work_out(first)?;
                for (operator, operand) in rest {
                    value = match (*operator, value.is_true()) {
                        (",", _) => self.work_out(operand)?,
                        ("&&", Some(false)) | ("||", Some(true)) | ("&&" | "||", None) => truth(value.is_true()),
                        ("&&" | "||", _) => truth(self.work_out(operand)?.is_true()),
                        _ => self.work_out(operand).and_then(|right| combine(operator, value, right))?,
                    };
                }
                value
            }
            Expression::Conditional(parts) => match self.work_out(&parts[0])?.is_true() {
                Some(truth) => self.work_out(&parts[if truth { 1 } else { 2 }])?,
                None => Number::Unknown,
            },
            Expression::Assign(place, operator, value) => {
                let mut value = self.work_out(value)?;
                if let Some(operator) = operator {
                    value = combine(operator, self.load(place)?, value)?;
                }
                self.save(place, value)?
            }
            Expression::Postfix(place, amount) => {
                let old = self.load(place)?;
                self.save(place, combine("+", old, Number::Integer(*amount))?)?;
                old
            }
        })
    }
}

/// An error such as a division by zero abandons more of the script than is modelled, so it is not guessed at.
fn combine(operator: &str, left: Number, right: Number) -> Flow<Number> {
    if matches!((left, right), (Number::Unknown, _) | (_, Number::Unknown)) {
        return Ok(Number::Unknown);
    }
    apply(operator, left, right).ok_or(Stop::Unknown)
}
