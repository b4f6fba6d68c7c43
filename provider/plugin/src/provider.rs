//! A provider, and the list of what it has.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    Block, DataSource, Discoverable, Function, Resource, Result, Schema,
    lifecycle::{AnyDataSource, AnyDiscoverable, AnyResource, Erased},
};

/// A configured provider.
pub trait Provider: Sized + Send + Sync + 'static {
    /// The provider block.
    type Config: Block;

    /// During a plan, parts of the configuration may be unknown. That must not fail.
    fn configure(config: Self::Config) -> Result<Self>;

    /// All that it has.
    fn catalog() -> Catalog<Self>;
}

/// A provider's resources, data sources and functions.
pub struct Catalog<P> {
    pub(crate) resources: BTreeMap<&'static str, Arc<dyn AnyResource<P>>>,
    pub(crate) discoverable: BTreeMap<&'static str, Arc<dyn AnyDiscoverable<P>>>,
    pub(crate) data_sources: BTreeMap<&'static str, Arc<dyn AnyDataSource<P>>>,
    pub(crate) ephemerals: BTreeMap<&'static str, Arc<dyn AnyDataSource<P>>>,
    pub(crate) functions: BTreeMap<&'static str, Function>,
}

impl<P> Default for Catalog<P> {
    fn default() -> Self {
        let (resources, discoverable, data_sources, ephemerals, functions) = Default::default();
        Self { resources, discoverable, data_sources, ephemerals, functions }
    }
}

impl<P: Provider> Catalog<P> {
    /// Adds a resource.
    pub fn resource<R: Resource<Provider = P>>(mut self) -> Self {
        self.resources.insert(R::NAME, Arc::new(Erased::<R>::new()));
        self
    }

    /// Adds a resource that has an identity, and that a query can find.
    pub fn discoverable<R: Discoverable<Provider = P>>(mut self) -> Self {
        let resource = Arc::new(Erased::<R>::new());
        self.resources.insert(R::NAME, resource.clone());
        self.discoverable.insert(R::NAME, resource);
        self
    }

    /// Adds an ephemeral resource: a data source whose results Terraform does not store.
    pub fn ephemeral<D: DataSource<Provider = P>>(mut self) -> Self {
        self.ephemerals.insert(D::NAME, Arc::new(Erased::<D>::new()));
        self
    }

    /// Adds a function.
    pub fn function(mut self, function: Function) -> Self {
        self.functions.insert(function.name, function);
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

    /// The schemas of the queries.
    pub fn query_schemas(&self) -> impl Iterator<Item = (&'static str, Schema)> {
        self.discoverable.iter().map(|(name, resource)| (*name, resource.query_schema()))
    }

    /// The schemas of the ephemeral resources.
    pub fn ephemeral_schemas(&self) -> impl Iterator<Item = (&'static str, &Schema)> {
        self.ephemerals.iter().map(|(name, source)| (*name, source.schema()))
    }

    /// The functions.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.functions.values()
    }

    /// The schemas of the data sources.
    pub fn data_source_schemas(&self) -> impl Iterator<Item = (&'static str, &Schema)> {
        self.data_sources.iter().map(|(name, source)| (*name, source.schema()))
    }
}
