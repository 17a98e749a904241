//! The shell's arithmetic expressions.

use nom::Parser as _;
use nom::bytes::complete::take_while1;

use crate::Error;
use crate::error::{Depth, Parsed, expect, fail, finish};

/// An expression. Operators keep their spelling.
#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    /// A number as written: `12`, `0x1f`, `2#101`, `0.5`.
    Number(String),
    /// A variable or an element of an array.
    Variable(Place),
    /// `-a`, `+a`, `!a` or `~a`
    Unary(char, Box<Expression>),
    /// A first operand, then operators of one precedence with their right operands.
    Binary(Box<Expression>, Vec<(&'static str, Expression)>),
    /// `a ? b : c`
    Conditional(Box<[Expression; 3]>),
    /// `a = b`, or `a += b` with the operator before the `=`. `++a` is parsed as `a += 1`.
    Assign(Place, Option<&'static str>, Box<Expression>),
    /// `a++` or `a--`, with the amount added.
    Postfix(Place, i64),
}

/// Something that can be assigned to.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    /// The variable.
    pub name: String,
    /// The subscript as written, since an associative array takes it as text.
    pub index: Option<String>,
}

/// Loosest first.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<=", ">=", "<", ">"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];
const ASSIGNABLE: [&str; 10] = ["<<", ">>", "+", "-", "*", "/", "%", "&", "|", "^"];

/// Parses an expression. An empty one is 0.
pub fn parse(source: &str) -> Result<Expression, Error> {
    if source.trim().is_empty() {
        return Ok(Expression::Number("0".into()));
    }
    finish(source, sequence(&Depth::default(), source))
}

fn token(input: &str) -> Parsed<'_, &str> {
    take_while1(|c: char| c.is_ascii_alphanumeric() || "_#.".contains(c)).parse(input)
}

fn place(input: &str) -> Option<(&str, Place)> {
    let (rest, name) =
        token(input.trim_start()).ok().filter(|(_, name)| !name.starts_with(|c| "0123456789.#".contains(c)))?;
    let subscript = rest.strip_prefix('[').and_then(|inside| inside.split_once(']'));
    let index = subscript.map(|(index, _)| index.to_owned());
    Some((subscript.map_or(rest, |(_, rest)| rest).trim_start(), Place { name: name.into(), index }))
}

fn chain<'a>(
    input: &'a str,
    operators: &[&'static str],
    operand: &dyn Fn(&'a str) -> Parsed<'a, Expression>,
) -> Parsed<'a, Expression> {
    let (mut input, first) = operand(input)?;
    let mut rest = Vec::new();
    // `|` must not take the start of `||`, nor `<` of `<<`.
    let starts = |input: &str, operator: &str| {
        input.strip_prefix(operator).is_some_and(|after| !("|&<>".contains(operator) && after.starts_with(operator)))
    };
    while let Some(operator) = operators.iter().find(|operator| starts(input, operator)) {
        let (after, right) = operand(&input[operator.len()..])?;
        rest.push((*operator, right));
        input = after;
    }
    Ok((input, if rest.is_empty() { first } else { Expression::Binary(Box::new(first), rest) }))
}

fn sequence<'a>(depth: &Depth, input: &'a str) -> Parsed<'a, Expression> {
    chain(input, &[","], &|input| assignment(depth, input))
}

fn assignment<'a>(depth: &Depth, input: &'a str) -> Parsed<'a, Expression> {
    depth.nested(input, || {
        if let Some((rest, place)) = place(input) {
            let operator = ASSIGNABLE.into_iter().find(|operator| rest.starts_with(operator));
            if let Some(rest) = rest[operator.map_or(0, str::len)..].strip_prefix('=').filter(|r| !r.starts_with('=')) {
                let (rest, value) = assignment(depth, rest)?;
                return Ok((rest, Expression::Assign(place, operator, Box::new(value))));
            }
        }
        let (rest, condition) = binary(depth, input, 0)?;
        let Some(rest) = rest.strip_prefix('?') else { return Ok((rest, condition)) };
        let (rest, yes) = sequence(depth, rest)?;
        let (rest, no) = assignment(depth, expect(rest, ":", "expected `:`")?.0)?;
        Ok((rest, Expression::Conditional(Box::new([condition, yes, no]))))
    })
}

fn binary<'a>(depth: &Depth, input: &'a str, level: usize) -> Parsed<'a, Expression> {
    if let Some(operators) = LEVELS.get(level) {
        return chain(input, operators, &|input| binary(depth, input, level + 1));
    }
    let (rest, base) = unary(depth, input)?;
    let Some(rest) = rest.strip_prefix("**") else { return Ok((rest, base)) };
    let (rest, exponent) = depth.nested(rest, || binary(depth, rest, level))?;
    Ok((rest, Expression::Binary(Box::new(base), vec![("**", exponent)])))
}

fn unary<'a>(depth: &Depth, input: &'a str) -> Parsed<'a, Expression> {
    let input = input.trim_start();
    for (step, operator) in [("++", "+"), ("--", "-")] {
        if let Some((rest, place)) = input.strip_prefix(step).and_then(place) {
            return Ok((rest, Expression::Assign(place, Some(operator), Box::new(Expression::Number("1".into())))));
        }
    }
    if let Some((rest, place)) = place(input) {
        return Ok(match rest.split_at_checked(2) {
            Some(("++", rest)) => (rest.trim_start(), Expression::Postfix(place, 1)),
            Some(("--", rest)) => (rest.trim_start(), Expression::Postfix(place, -1)),
            _ => (rest, Expression::Variable(place)),
        });
    }
    match input.chars().next() {
        Some(operator @ ('-' | '+' | '!' | '~')) => {
            let (rest, operand) = depth.nested(input, || unary(depth, &input[1..]))?;
            Ok((rest, Expression::Unary(operator, Box::new(operand))))
        }
        Some('(') => {
            let (rest, inside) = sequence(depth, &input[1..])?;
            Ok((expect(rest, ")", "expected `)`")?.0.trim_start(), inside))
        }
        _ => match token(input) {
            Ok((rest, number)) => Ok((rest.trim_start(), Expression::Number(number.into()))),
            Err(_) => fail(input, "expected a number or a name"),
        },
    }
}
