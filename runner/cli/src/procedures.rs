//! The one place that lists the procedures.

use saltern_engine::ExtraModules;
use saltern_maintenance::MaintenanceProcedure;
use saltern_orchestrator::Procedures;
use saltern_roll::RollProcedure;
use saltern_upgrade::UpgradeProcedure;

pub const PROCEDURES: Procedures =
    Procedures(&[&MaintenanceProcedure, &RollProcedure, &UpgradeProcedure]);

pub const MODULES: ExtraModules = |settings| PROCEDURES.modules(settings);
