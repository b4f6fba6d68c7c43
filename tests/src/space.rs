//! The cluster that the provider's tests share, and each test's namespace in it.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
    time::Duration,
};

use http::Method;
use kubesync_infra::{
    cluster::{Backend, TestCluster},
    engine::HostEngine,
    ledger::{Entry, Ledger},
    tools::Tools,
};
use kubesync_objects::{
    Apply, Cluster, Connection, Deadline, Object, ObjectRef, Path, Precondition, owners::Owners, yaml,
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::crds;

/// Runs a future on the runtime that all clients and servers of the tests live on.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(future)
}

/// A local cluster with the built-in engine, and the CRDs of OperatorConfig and Anvil.
pub struct World {
    /// Its processes.
    pub test_cluster: TestCluster,
    cluster: Cluster,
    entry: Entry,
}

impl World {
    /// Starts one. Only a test that disturbs the API server needs its own.
    ///
    /// It stands for a user's cluster, so it has the upstream CRDs where they are at hand.
    pub fn start() -> Arc<Self> {
        let world = Self::bare();
        let Self { test_cluster, cluster, entry } = &*world;
        block_on(async {
            let patient = cluster.within(Deadline::after(Duration::from_mins(1)));
            let anvil = yaml::objects(include_str!("../data/anvil.yaml")).unwrap().remove(0).content;
            crds::install(&patient, &[crds::upstream().unwrap_or_else(crds::shipped), vec![anvil]].concat()).await;
            let connection = Connection::from_file(test_cluster.kubeconfig_path());
            HostEngine::builtin(entry, &crate::kubesync_program(), &connection, &patient).await.unwrap();
        });
        world
    }

    /// Starts one with no engine and no CRDs.
    pub fn bare() -> Arc<Self> {
        Self::on(&Backend::Local)
    }

    /// The same, of another sort than local.
    pub fn on(backend: &Backend) -> Arc<Self> {
        block_on(async {
            let entry = Ledger::from_env().unwrap().claim_unique("provider", "the provider's tests").unwrap();
            let test_cluster = TestCluster::start(&entry, backend, &Tools::from_env().unwrap()).await.unwrap();
            let cluster = Connection::from_file(test_cluster.kubeconfig_path()).open().await.unwrap();
            Arc::new(Self { test_cluster, cluster, entry })
        })
    }
}

/// An object's content, and the paths of each of its owners.
pub type Snapshot = (Value, BTreeMap<String, Vec<String>>);

/// A namespace of its own for one test. In all text given to it, `$NS` stands for its name.
#[derive(Clone)]
pub struct Space {
    /// The cluster.
    pub world: Arc<World>,
    /// The namespace's name, which also makes cluster-scoped names unique.
    pub namespace: String,
}

impl Default for Space {
    fn default() -> Self {
        static SHARED: LazyLock<Arc<World>> = LazyLock::new(World::start);
        Self::in_world(Arc::clone(&SHARED))
    }
}

impl Space {
    /// A new namespace in that cluster.
    pub fn in_world(world: Arc<World>) -> Self {
        Self::named(world, format!("t{:08x}", fastrand::u32(..)))
    }

    /// A new namespace of that name.
    pub fn named(world: Arc<World>, namespace: String) -> Self {
        let space = Self { world, namespace };
        space.apply("test", "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}");
        space
    }

    /// An administrator's client, with a deadline that only a failing test reaches.
    pub fn cluster(&self) -> Cluster {
        self.world.cluster.within(Deadline::after(Duration::from_mins(2)))
    }

    /// Fills in `$NS`.
    pub fn expand(&self, text: &str) -> String {
        text.replace("$NS", &self.namespace)
    }

    /// Reads YAML.
    pub fn yaml(&self, text: &str) -> Value {
        yaml::documents(&self.expand(text)).unwrap().remove(0).content
    }

    /// Names an object in this namespace, by `apiVersion/Kind/name`.
    pub fn target(&self, name: &str) -> ObjectRef {
        let name = self.expand(name);
        let [name, kind, api_version] = name.rsplitn(3, '/').collect::<Vec<_>>()[..] else { panic!("bad name {name}") };
        ObjectRef::new(api_version, kind, Some(&self.namespace), name)
    }

    fn object(&self, text: &str) -> Object {
        let mut object = Object::try_from(self.yaml(text)).unwrap();
        let kind = block_on(self.cluster().await_kind(object.api_version(), object.kind())).unwrap();
        object.place(kind.namespaced, &self.namespace);
        object
    }

    /// Applies an object as an Apply manager that does not force.
    pub fn try_apply(&self, manager: &str, text: &str) -> Result<ObjectRef, kubesync_objects::Error> {
        block_on(self.cluster().apply(&self.object(text), Apply::by(manager))).map(|stored| stored.reference())
    }

    /// Applies an object as an Apply manager that forces.
    pub fn apply(&self, manager: &str, text: &str) -> ObjectRef {
        block_on(self.cluster().apply(&self.object(text), Apply::by(manager).forced())).unwrap().reference()
    }

    /// Creates an object as an Update manager.
    pub fn create(&self, manager: &str, text: &str) -> ObjectRef {
        block_on(self.cluster().create(&self.object(text), Apply::by(manager))).unwrap().reference()
    }

    /// Sends a merge patch as an Update manager.
    pub fn edit(&self, manager: &str, target: &ObjectRef, patch: &str) {
        let subresource = if manager == "status" { "/status" } else { "" };
        block_on(self.cluster().merge(target, subresource, &self.yaml(patch), Apply::by(manager))).unwrap();
    }

    /// Changes an object as an Update manager.
    pub fn update(&self, manager: &str, target: &ObjectRef, change: impl FnOnce(&mut Object)) {
        let old = self.get(target).unwrap();
        let mut new = old.clone();
        change(&mut new);
        block_on(self.cluster().swap(&old, &new, Apply::by(manager))).unwrap();
    }

    /// Leaves a manager's fields without an owner.
    pub fn forget(&self, manager: &str, target: &ObjectRef) {
        self.update("test", target, |object| {
            let mut owners = Owners::of(object);
            owners.0.retain(|entry| entry.manager != manager);
            owners.write_to(object);
        });
    }

    /// Deletes an object, and waits until it is gone.
    pub fn delete(&self, target: &ObjectRef) {
        let (cluster, object) = (self.cluster(), self.get(target).unwrap());
        block_on(cluster.delete(target, Precondition::None)).unwrap();
        block_on(cluster.await_gone(&object)).unwrap();
    }

    /// Reads an object.
    pub fn get(&self, target: &ObjectRef) -> Option<Object> {
        block_on(self.cluster().get(target)).unwrap()
    }

    /// Whether the object named as for [`Self::target`] exists.
    pub fn has(&self, name: &str) -> bool {
        self.get(&self.target(name)).is_some()
    }

    /// One field of an object that must exist; null if it has none.
    pub fn field(&self, target: &ObjectRef, path: &str) -> Value {
        let object = self.get(target).unwrap_or_else(|| panic!("there is no {target}"));
        path.parse::<Path>().unwrap().get(object.json()).cloned().unwrap_or_default()
    }

    /// Waits until the object exists and passes the test.
    pub fn wait(&self, target: &ObjectRef, test: impl Fn(&Value) -> bool + Send + Sync) {
        let check =
            |live: Option<&Object>| live.is_some_and(|live| test(live.json())).then_some(()).ok_or_else(String::new);
        block_on(self.cluster().wait(target, check)).unwrap();
    }

    /// All that a patch must leave as it found it.
    pub fn snapshot(&self, target: &ObjectRef) -> Snapshot {
        let mut object = self.get(target).unwrap();
        let owners = Owners::of(&object).0.into_iter().map(|entry| {
            let paths = entry.fields.paths().iter().map(Path::to_string).collect();
            (format!("{}/{:?}", entry.manager, entry.operation), paths)
        });
        let owners = owners.collect();
        object.remove_server_fields();
        (object.into_json(), owners)
    }

    /// The token of a new ServiceAccount with these rules in this namespace, or with all rights everywhere.
    pub fn token(&self, rules: Option<&str>) -> String {
        let name = format!("{}-{:08x}", self.namespace, fastrand::u32(..));
        let rbac = format!("apiVersion: rbac.authorization.k8s.io/v1, metadata: {{name: {name}}}");
        let subjects = format!("subjects: [{{kind: ServiceAccount, name: {name}, namespace: $NS}}]");
        self.apply("test", &format!("{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {name}}}}}"));
        let binding = rules.map_or_else(
            || "kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: cluster-admin}".to_owned(),
            |rules| {
                self.apply("test", &format!("{{{rbac}, kind: Role, rules: {rules}}}"));
                format!("kind: RoleBinding, roleRef: {{kind: Role, name: {name}}}")
            },
        );
        self.apply("test", &format!("{{{rbac}, {subjects}, {binding}}}"));
        let uri = format!("/api/v1/namespaces/{}/serviceaccounts/{name}/token", self.namespace);
        let answer = block_on(self.cluster().call(Method::POST, &uri, Some(&json!({ "spec": {} })))).unwrap();
        serde_json::from_slice::<Value>(&answer).unwrap()["status"]["token"].as_str().unwrap().to_owned()
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> Value {
        serde_json::from_str(&self.world.test_cluster.kubeconfig().unwrap()).unwrap()
    }

    /// A PEM field of the kubeconfig, by its JSON Pointer.
    pub fn pem(&self, pointer: &str) -> String {
        use base64::prelude::{BASE64_STANDARD, Engine as _};
        String::from_utf8(
            BASE64_STANDARD.decode(self.kubeconfig().pointer(pointer).unwrap().as_str().unwrap()).unwrap(),
        )
        .unwrap()
    }

    /// The API server's address and certificate authority.
    pub fn server(&self) -> (String, String) {
        let url = self.kubeconfig()["clusters"][0]["cluster"]["server"].as_str().unwrap().to_owned();
        (url, self.pem("/clusters/0/cluster/certificate-authority-data"))
    }
}
