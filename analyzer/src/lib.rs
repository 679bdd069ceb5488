//! Captures, reads and explains ckptrace traces. Data flows one way: capture, then read, model, render.

#![deny(unsafe_code)]

pub mod advice;
pub mod capture;
pub mod charts;
pub mod checkpoint_files;
pub mod cli;
pub mod dmtcp;
pub mod export;
pub mod html;
pub mod image;
pub mod job;
pub mod judge;
pub mod mana;
pub mod messages;
pub mod model;
pub mod private;
pub mod progress;
pub mod read;
pub mod render;
pub mod replay;
pub mod rings;
pub mod strace;
pub mod text;
pub mod timespan;
pub mod undo;
pub mod verify;
pub mod view;
pub mod write;
