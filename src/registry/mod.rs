//! Every method and loader, and how a name finds one.

mod name;

use httomo_api::{Declaration, Info};

pub use self::name::Name;
use crate::base::error::{Error, did_you_mean, suggest};
use crate::cluster::Cluster;
use crate::output::{self, OutputDeclaration};
use crate::plugin::{self, Function, Loaded, Plugin, PythonGuard};
use crate::scan::{self, LoaderDeclaration};

pub struct Registry {
    pub methods: Vec<Declaration>,
    pub loaders: Vec<LoaderDeclaration>,
    pub plugins: Vec<Plugin>,
    /// What libraries and the Python worker hold for as long as the process lives.
    pub plugin_bytes: usize,
    /// For each method that is not built in, the index of its plugin.
    origins: Vec<(Name, usize)>,
    functions: Vec<&'static Function>,
    /// The functions can be called only while this lives.
    _python: PythonGuard,
}

/// Why a name was not found.
pub struct Miss {
    pub message: String,
    pub help: Option<String>,
    /// Whether the module is at fault, rather than the name.
    pub in_module: bool,
}

impl Registry {
    pub fn builtin() -> Self {
        let mut methods = httomo_builtin::methods();
        methods.extend(output::methods().map(|output| output.method));
        let (plugins, origins, functions) = Default::default();
        Self {
            methods,
            loaders: scan::loaders(),
            plugins,
            plugin_bytes: 0,
            origins,
            functions,
            _python: PythonGuard::default(),
        }
    }

    pub fn with_plugins(request: &plugin::Request<'_>) -> Result<Self, Error> {
        let (loaded, python) = plugin::load(request)?;
        let mut registry = Self { plugin_bytes: python.bytes(), _python: python, ..Self::builtin() };
        loaded.into_iter().try_for_each(|plugin| registry.add(plugin))?;
        Ok(registry)
    }

    fn add(&mut self, Loaded { plugin, methods, functions, is_package, bytes }: Loaded) -> Result<(), Error> {
        let index = self.plugins.len();
        self.plugins.push(plugin);
        self.plugin_bytes += bytes;
        for method in methods {
            match Name::all(&method.info).find(|&name| self.names().any(|known| known == name)) {
                None => {
                    self.origins.extend(Name::all(&method.info).map(|name| (name, index)));
                    self.methods.push(method);
                }
                // TomoPy's own function gives way to ours, and a package may be named together with a part of it.
                Some(name) if is_package && self.origin(name).is_none_or(|other| self.is_related(other, index)) => {}
                Some(name) => {
                    let (path, Name { method, module }) = (&self.plugins[index].path, name);
                    let other = self.place(name);
                    return Err(Error::new(format!(
                        "the plugin {path} has `{module}.{method}`, which is also {other}"
                    )));
                }
            }
        }
        let added = |function: &&Function| Name::all(&function.info).all(|name| self.origin(name) == Some(index));
        let functions: Vec<_> = functions.into_iter().filter(added).collect();
        self.functions.extend(functions);
        Ok(())
    }

    /// Fails on all ranks unless they have the same plugins, and makes them plan alike.
    pub fn agree(mut self, cluster: &dyn Cluster) -> Result<Self, Error> {
        plugin::agree(&self.plugins, cluster)?;
        self.plugin_bytes = cluster.share(&self.plugin_bytes)?.into_iter().max().unwrap_or_default();
        Ok(self)
    }

    /// The Python function of this name, if it is one.
    pub fn function(&self, name: Name) -> Option<&'static Function> {
        self.functions.iter().copied().find(|function| Name::all(&function.info).any(|own| own == name))
    }

    /// The method of this name, if it writes through an output of its own.
    pub fn output(&self, name: Name) -> Option<OutputDeclaration> {
        output::methods().into_iter().find(|output| Name::all(&output.method.info).any(|own| own == name))
    }

    fn names(&self) -> impl Iterator<Item = Name> {
        let loaders = self.loaders.iter().map(|loader| &loader.info);
        loaders.chain(self.methods.iter().map(|method| &method.info)).flat_map(Name::all)
    }

    fn origin(&self, name: Name) -> Option<usize> {
        self.origins.iter().find(|&&(own, _)| own == name).map(|&(_, plugin)| plugin)
    }

    fn is_related(&self, first: usize, second: usize) -> bool {
        let [first, second] = [first, second].map(|plugin| std::path::Path::new(&self.plugins[plugin].path));
        first.starts_with(second) || second.starts_with(first)
    }

    fn place(&self, name: Name) -> String {
        self.origin(name).map_or("built in".to_owned(), |plugin| format!("in {}", self.plugins[plugin].path))
    }

    /// Where names are looked up, and how to add more.
    fn where_we_look(&self) -> String {
        let paths: Vec<&str> = self.plugins.iter().map(|plugin| plugin.path.as_str()).collect();
        let places = if paths.is_empty() { "only".to_owned() } else { format!("and {}", paths.join(", ")) };
        format!("Searched: the built-in methods {places}. Other code is loaded with --plugin or HTTOMO_RS_PLUGINS.")
    }

    pub fn method(&self, name: &str, module: Option<&str>) -> Result<(Declaration, Name), Miss> {
        let (index, name) = find(self.methods.iter().map(|method| method.info), name, module, "method")
            .map_err(|miss| self.with_plugin_advice(miss, module))?;
        // Among built-in methods a bare name has a fixed meaning, which a plugin must not silently lose to.
        let modules = self.methods[index].info.modules;
        let mut others = self.origins.iter().map(|&(other, _)| other).filter(|_| module.is_none());
        match others.find(|other| other.method == name.method && !modules.contains(&other.module)) {
            None => Ok((self.methods[index], name)),
            Some(other) if self.methods[index].info.yields_name => {
                let plugin = self.origin(other);
                match others.find(|&third| third.method == name.method && self.origin(third) != plugin) {
                    None => self.method(other.method, Some(other.module)),
                    Some(third) => Err(self.ambiguity(other, third)),
                }
            }
            Some(other) => Err(self.ambiguity(name, other)),
        }
    }

    fn ambiguity(&self, name: Name, other: Name) -> Miss {
        Miss {
            message: format!("`{}` is {}, and also {}", name.method, self.place(name), self.place(other)),
            help: Some(format!("Add `module_path: {}` or `module_path: {}`.", name.module, other.module)),
            in_module: false,
        }
    }

    fn with_plugin_advice(&self, miss: Miss, module: Option<&str>) -> Miss {
        let is_from_tomopy = module.is_some_and(|module| module.starts_with("tomopy."));
        let tomopy = "Other TomoPy functions run as Python plugins: install TomoPy, pass `--plugin tomopy`, and give the step a `pattern`.";
        let advice = if is_from_tomopy { tomopy.to_owned() } else { self.where_we_look() };
        Miss { help: Some(miss.help.map_or(advice.clone(), |help| format!("{help}\n{advice}"))), ..miss }
    }

    pub fn loader(&self, name: &str, module: Option<&str>) -> Result<(LoaderDeclaration, Name), Miss> {
        let (index, name) = find(self.loaders.iter().map(|loader| loader.info), name, module, "loader")?;
        Ok((self.loaders[index], name))
    }
}

fn find(
    infos: impl Iterator<Item = Info>,
    method: &str,
    module: Option<&str>,
    noun: &str,
) -> Result<(usize, Name), Miss> {
    let mut all: Vec<(usize, Name)> =
        infos.enumerate().flat_map(|(index, info)| Name::all(&info).map(move |name| (index, name))).collect();
    all.sort_by_key(|(_, name)| name.precedence());
    let names = || all.iter().map(|&(_, name)| name);
    if let Some(&found) =
        all.iter().find(|(_, name)| name.method == method && module.is_none_or(|module| module == name.module))
    {
        return Ok(found);
    }
    let homes: Vec<&str> = names().filter(|name| name.method == method).map(|name| name.module).collect();
    let siblings = || names().filter(|name| Some(name.module) == module).map(|name| name.method);
    let guess = did_you_mean(method, siblings()).or_else(|| did_you_mean(method, names().map(|name| name.method)));
    let (message, help) = match (module, guess) {
        (Some(module), _) if !homes.is_empty() => {
            (format!("`{module}` has no {noun} `{method}`"), suggest(module, homes.clone()))
        }
        (_, Some(guess)) => (format!("there is no {noun} `{method}`"), Some(guess)),
        (_, None) => (format!("there is no {noun} `{method}`"), Some("`httomo-rs methods` lists them.".to_owned())),
    };
    Err(Miss { message, help, in_module: !homes.is_empty() })
}
