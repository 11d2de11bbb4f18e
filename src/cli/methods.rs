//! `methods`: what there is, and how to write it in a pipeline.

use super::manual::{Page, as_json, pages, whole_manual};
use super::plugins::Plugins;
use super::print;
use crate::base::error::{Problem, Result, did_you_mean};

/// List the methods, or show one's parameters and a snippet to paste
#[derive(clap::Args)]
pub struct Methods {
    /// A method, alone or after its module: `recon` or `tomopy.recon.algorithm.recon`
    name: Option<String>,
    /// Print the reference of all methods, as Markdown
    #[arg(long, conflicts_with = "name")]
    markdown: bool,
    /// Print the same as JSON
    #[arg(long, conflicts_with_all = ["name", "markdown"])]
    json: bool,
    #[command(flatten)]
    plugins: Plugins,
}

impl Methods {
    pub fn run(&self) -> Result<()> {
        let pages = pages(&self.plugins.registry()?);
        match &self.name {
            Some(name) => show(name, &pages)?,
            None if self.markdown => print(whole_manual(&pages).trim_end()),
            None if self.json => print(format_args!("{:#}", as_json(&pages))),
            None => list(&pages),
        }
        Ok(())
    }
}

fn list(pages: &[Page]) {
    let width = pages.iter().map(|page| page.info.name.len()).max().unwrap_or(0);
    for family in pages.chunk_by(|a, b| a.name.package() == b.name.package()) {
        print(family[0].name.package());
        family.iter().for_each(|page| print(format_args!("  {:<width$}  {}", page.info.name, page.summary())));
    }
    print("\n`httomo-rs methods NAME` shows a method's parameters.");
}

fn show(name: &str, pages: &[Page]) -> Result<()> {
    let (module, method) = name.rsplit_once('.').map_or((None, name), |(module, method)| (Some(module), method));
    let is_meant = |page: &&Page| {
        page.info.name == method
            && module.is_none_or(|module| page.info.modules.iter().any(|own| own.starts_with(module)))
    };
    let texts: Vec<String> = pages.iter().filter(is_meant).map(Page::plain).collect();
    if texts.is_empty() {
        let guess = did_you_mean(method, pages.iter().map(|page| page.info.name));
        return Err(Problem::new(format!("there is no method `{name}`"))
            .help(guess.unwrap_or("`httomo-rs methods` lists them.".to_owned()))
            .into());
    }
    print(texts.join("\n\n"));
    Ok(())
}
