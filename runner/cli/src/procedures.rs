//! The one place that lists the procedures.

use saltern_engine::{ExtraModules, Procedures, RollProcedure, UpgradeProcedure};

pub const PROCEDURES: Procedures = Procedures(&[&RollProcedure, &UpgradeProcedure]);

pub const MODULES: ExtraModules = |settings| PROCEDURES.modules(settings);
