//! A provider, and the list of what it has.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    Block, DataSource, Resource, Result, Schema,
    lifecycle::{AnyDataSource, AnyResource, Erased},
};

/// A configured provider.
pub trait Provider: Sized + Send + Sync + 'static {
    /// The provider block.
    type Config: Block;

    /// During a plan, parts of the configuration may be unknown. That must not fail.
    fn configure(config: Self::Config) -> Result<Self>;

    /// Its resources and data sources.
    fn catalog() -> Catalog<Self>;
}

/// A provider's resources and data sources.
pub struct Catalog<P> {
    pub(crate) resources: BTreeMap<&'static str, Arc<dyn AnyResource<P>>>,
    pub(crate) data_sources: BTreeMap<&'static str, Arc<dyn AnyDataSource<P>>>,
}

impl<P> Default for Catalog<P> {
    fn default() -> Self {
        Self { resources: BTreeMap::new(), data_sources: BTreeMap::new() }
    }
}

impl<P: Provider> Catalog<P> {
    /// Adds a resource.
    pub fn resource<R: Resource<Provider = P>>(mut self) -> Self {
        self.resources.insert(R::NAME, Arc::new(Erased::<R>::new()));
        self
    }

    /// Adds a data source.
    pub fn data_source<D: DataSource<Provider = P>>(mut self) -> Self {
        self.data_sources.insert(D::NAME, Arc::new(Erased::<D>::new()));
        self
    }

    /// The schemas of the resources.
    pub fn resource_schemas(&self) -> impl Iterator<Item = (&'static str, &Schema)> {
        self.resources.iter().map(|(name, resource)| (*name, resource.schema()))
    }

    /// The schemas of the data sources.
    pub fn data_source_schemas(&self) -> impl Iterator<Item = (&'static str, &Schema)> {
        self.data_sources.iter().map(|(name, source)| (*name, source.schema()))
    }
}
