//! Coursework: the lessons, the questions and the labs. An experiment is a run whose facts they check.

mod experiment;
pub mod lab;
pub mod quiz;
pub mod tour;
