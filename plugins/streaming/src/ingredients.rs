//! What a streaming job's map side and reduce side rest on, for `howdah resume`.

use howdah_core::resume::Ingredients;
use howdah_core::{Configuration, Result};

use crate::command;
use crate::environment::Variables;
use crate::keys::{ENV_PREFIX, Role};

pub fn of(conf: &Configuration) -> Result<Ingredients> {
    let mut ingredients = Ingredients::default();
    ingredients.is_external = true;
    let mut variables = Variables::new();
    for key in conf.keys()? {
        if let Some(name) = key.strip_prefix(ENV_PREFIX) {
            variables.extend(conf.get_public(&key)?.map(|value| (name.to_owned(), value)));
        }
    }
    for role in [Role::Mapper, Role::Combiner, Role::Reducer] {
        let Some(class) = conf.parse::<String>(&role.class_key())? else { continue };
        if class != role.pipe_class() {
            // Hadoop's classes stay what they are from build to build; a stage of the user's may not.
            ingredients.is_external &= class.starts_with("org.apache.hadoop.");
            continue;
        }
        let side = if role == Role::Reducer {
            &mut ingredients.reduce_commands
        } else {
            &mut ingredients.map_commands
        };
        // Any of them may be a program on `PATH`, as in a pipeline or after `env`.
        let names = command::names(&command::decode(&conf.require(role.command_key())?), &variables);
        side.extend(names.into_iter().map(|name| vec![name]));
    }
    ingredients.reduce_keys = vec![Role::Reducer.class_key(), Role::Reducer.command_key().into()];
    // A combiner speaks under the reducer's keys.
    if conf.get_raw(&Role::Combiner.class_key())?.is_none() {
        ingredients.reduce_keys.extend(["stream.reduce.*".into(), "stream.num.reduce.*".into()]);
    }
    Ok(ingredients)
}
