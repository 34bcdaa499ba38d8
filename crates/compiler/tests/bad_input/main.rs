//! Any words end in code or in an error that names the instruction.

mod builder;
mod damage;
mod limits;
mod mutate;
