# Each row is given to kubectl and to Terraform.
#
#   cluster   Fields of the cluster in the file `config`, over the API server's address and authority
#   user      The user in that file; by default, alice's token
#   files     Further files beside it
#   paths     The kubeconfigs; by default, `config`
#   env       Variables
#   settings  The provider's settings, which kubectl gets as flags
#   is        Who arrives: the name, then any uid, groups and scopes. Without it, nobody does
#   via       The gateways and proxies on the way, each proxy with the host that it was asked for
#   says      Words of our error
#   kubectl   Its `is` and `via` if they differ, and the words with which the guide documents that
#
# ${NAME} is a file of `prepare`, or the token of alice or bob; also ${base64 NAME}, ${wrapped NAME} and ${json NAME}.
# ${port} is the API server's. Gateways: 8001 plain, 8443, 8444 self-signed, 8445 chained, 8446 marked as an authority.
# Proxies: 3128 HTTP, 3129 with a login, 3130 HTTPS, 1080 SOCKS5, 1081 with a login. Only they can resolve hidden.test.

# Files and merging

- { name: a token, is: alice }
- name: the first current context wins, and an empty one does not count
  files: { empty: { current-context: "" }, bobs: &bobs { current-context: bob, contexts: [{ name: bob, context: { cluster: main, user: bob } }], users: [{ name: bob, user: { token: "${bob}" } }] } }
  paths: [empty, bobs, config]
  is: bob
- { name: a later current context loses, files: { bobs: *bobs }, paths: [config, bobs], is: alice }
- name: the first user of a name wins as a whole
  user: { token: "${alice}", as: dave }
  files: { first: { users: [{ name: main, user: { token: "${bob}" } }] } }
  paths: [first, config]
  is: bob
- name: the first cluster of a name wins as a whole
  cluster: { proxy-url: "http://127.0.0.1:3128" }
  files: { first: { clusters: [{ name: main, cluster: &gateway { server: "https://api.corp.test:8443", certificate-authority: corp.crt } }] } }
  paths: [first, config]
  is: alice
  via: [gateway]
- { name: missing files and empty entries in the list, paths: ["", config, absent, config], is: alice }
- { name: a missing file before a named context, paths: [absent, config], settings: { config_context: main }, is: alice }
- { name: a missing file before the current context, paths: [absent, config], says: [kube/absent], kubectl: { is: alice, documented: A missing file before } }
- { name: only missing files, paths: [absent], says: [kube/absent] }
- { name: an empty file and one of comments, files: { empty: "", comment: "# nothing\n" }, paths: [empty, comment, config], is: alice }
- { name: a broken file in the list, files: { broken: "users: [hunter2" }, paths: [config, broken], says: [kube/broken is not a valid kubeconfig] }
- name: the skeleton that kubectl writes
  files: { skeleton: "apiVersion: v1\nclusters: null\ncontexts: null\ncurrent-context: \"\"\nkind: Config\npreferences: {}\nusers: null\n" }
  paths: [skeleton, config]
  is: alice
- name: paths are relative to the file that has them
  files: { sub/user: { users: [{ name: main, user: { tokenFile: ../bob } }] } }
  paths: [sub/user, config]
  is: bob
- { name: absolute paths, cluster: { certificate-authority: "${folder}/api.crt" }, user: { tokenFile: "${folder}/bob" }, is: bob }
- name: empty strings and nulls are not set
  cluster: { certificate-authority-data: "", proxy-url: "", tls-server-name: "", insecure-skip-tls-verify: null }
  user: { token: "", tokenFile: bob, username: "", password: "", client-certificate: "", client-key-data: "", as: "", as-groups: null, exec: null }
  is: bob
- name: unused parts may be incomplete
  files: { odd: { contexts: [{ name: a, context: {} }, { name: b }, { name: c, context: { user: nobody } }], clusters: [{ name: d, cluster: null }], users: [{ name: e, user: { client-key: absent } }] } }
  paths: [odd, config]
  is: alice
- name: unknown fields and extensions
  cluster: { colour: blue, disable-compression: true, extensions: [{ name: a, extension: { b: [1] } }] }
  is: alice
- { name: the last of a repeated key wins, files: { twice: "users:\n- name: main\n  user:\n    token: wrong\n    token: ${bob}\n" }, paths: [twice, config], is: bob }
- name: a byte-order mark, CRLF and anchors
  files: { windows: "\uFEFF---\r\nshared: &user\r\n  token: ${bob}\r\nusers:\r\n- name: main\r\n  user:\r\n    <<: *user\r\n" }
  paths: [windows, config]
  is: bob
- { name: UTF-16, files: { utf-16: "users: [{name: main, user: {tokenFile: bob}}]\n" }, paths: [utf-16, config], is: bob }
- { name: JSON with tabs, files: { tabs: "{\n\t\"users\": [\n\t\t{\"name\": \"main\", \"user\": {\"tokenFile\": \"bob\"}}\n\t]\n}\n" }, paths: [tabs, config], is: bob }
- name: a name twice in one file
  files: { twice: { users: [{ name: main, user: { tokenFile: alice } }, { name: main, user: { tokenFile: bob } }] } }
  paths: [twice, config]
  says: [more than one user named "main"]
- { name: a current context that is not there, files: { first: { current-context: mian } }, paths: [first, config], says: ["did you mean `main`"] }
- name: no current context
  files: { bare: { clusters: [{ name: main, cluster: *gateway }], contexts: [{ name: main, context: { cluster: main } }] } }
  paths: [bare]
  says: [no current context]
- { name: a cluster without a server, cluster: { server: "" }, says: [has no server] }
- { name: a user that is not there, files: { first: &no-user { contexts: [{ name: main, context: { cluster: main, user: nobody } }] } }, paths: [first, config], says: [no user named "nobody"] }
- { name: a user without credentials, user: {}, is: "system:anonymous", kubectl: { documented: A user without credentials } }

# Settings over a kubeconfig

- { name: another context, files: { bobs: *bobs }, paths: [config, bobs], settings: { config_context: bob }, is: bob }
- { name: another user, files: { bobs: *bobs }, paths: [config, bobs], settings: { config_context_auth_info: bob }, is: bob }
- name: another cluster
  files: { more: { clusters: [{ name: other, cluster: *gateway }] } }
  paths: [config, more]
  settings: { config_context_cluster: other }
  is: alice
  via: [gateway]
- { name: a misspelt user, settings: { config_context_auth_info: mian, token: "${bob}" }, says: [no user named "mian"] }
- { name: a token over a token, settings: { token: "${bob}" }, is: bob }
- { name: a token for a user that is not there, files: { first: *no-user }, paths: [first, config], settings: { token: "${bob}" }, is: bob }
- { name: a token keeps the impersonation, user: { token: wrong, as: dave, as-groups: [ops] }, settings: { token: "${bob}" }, is: dave+ops }
- { name: a certificate keeps the impersonation, user: { as: dave }, settings: { client_certificate: "${carol.crt}", client_key: "${carol.key}" }, is: dave }
- name: a token over a certificate
  user: &carol { client-certificate: carol.crt, client-key: carol.key }
  settings: { token: "${bob}" }
  is: bob
  kubectl: { is: carol, documented: Credentials in the provider block }
- { name: a token over a plugin, user: { exec: { apiVersion: client.authentication.k8s.io/v1beta1, command: "false" } }, settings: { token: "${bob}" }, is: bob }
- { name: a host over a server, cluster: { server: "https://127.0.0.1:1" }, settings: { host: "https://127.0.0.1:${port}" }, is: alice }
- name: a host keeps the server's name
  cluster: { <<: *gateway, tls-server-name: hidden.test }
  settings: { host: "https://127.0.0.2:8443" }
  is: alice
  via: [gateway]
  kubectl: { documented: "`host` over a kubeconfig with `tls-server-name`" }
- name: a host for a cluster that is not there
  files: { first: { contexts: [{ name: main, context: { cluster: gone, user: main } }] } }
  paths: [first, config]
  settings: { host: "https://127.0.0.1:${port}", insecure: true }
  is: alice
- { name: insecure over a wrong authority, cluster: { certificate-authority: stranger.crt }, settings: { insecure: true }, is: alice }
- name: an authority turns verification on
  cluster: { certificate-authority: null, insecure-skip-tls-verify: true }
  settings: { cluster_ca_certificate: "${stranger.crt}" }
  says: [unknown authority]
- { name: no kubeconfig, paths: [], settings: { host: "https://localhost:${port}", cluster_ca_certificate: "${api.crt}", token: "${bob}" }, is: bob }
- name: a host without a scheme
  paths: []
  settings: { host: "127.0.0.1:${port}", cluster_ca_certificate: "${api.crt}", token: "${bob}" }
  is: bob
  kubectl: { documented: An address without a scheme }
- name: an authority that is still in base64
  settings: { cluster_ca_certificate: "${base64 api.crt}" }
  says: [decode it first]
- { name: in a pod, paths: [], env: &pod { KUBERNETES_SERVICE_HOST: 127.0.0.1, KUBERNETES_SERVICE_PORT: "${port}" }, settings: { in_cluster: true }, is: bob }
- { name: in a pod with a token, paths: [], env: *pod, settings: { in_cluster: true, token: "${alice}" }, is: alice }
- name: in a pod behind a proxy
  paths: []
  env: { KUBERNETES_SERVICE_HOST: 192.0.2.1, KUBERNETES_SERVICE_PORT: "8443", HTTPS_PROXY: "http://127.0.0.1:3128" }
  settings: { in_cluster: true }
  is: bob
  via: [gateway]
  kubectl: { is: bob, via: [http 192.0.2.1, gateway], documented: "`in_cluster` with `HTTPS_PROXY`" }
- { name: a kubeconfig wins over the pod, env: *pod, is: alice }

# Tokens, logins and impersonation

- { name: a token file that ends in a newline, files: { line: "${bob}\n" }, user: { tokenFile: line }, is: bob }
- { name: a token file with spaces and CRLF, files: { line: "  ${bob} \r\n\n" }, user: { tokenFile: line }, is: bob }
- { name: the file wins over the token, user: { token: "${alice}", tokenFile: bob }, is: bob }
- { name: the token stands in for a missing file, user: { token: "${alice}", tokenFile: absent }, is: alice }
- { name: a missing token file, user: { tokenFile: absent }, says: [read the token, kube/absent] }
- { name: an empty token file, files: { line: "\n" }, user: { tokenFile: line }, says: [is empty] }
- { name: a token that ends in a newline, user: { token: "${alice}\n" }, is: alice, kubectl: { documented: A token with a line break after it } }
- { name: a token with a newline in it, user: { token: "hunter2\nhunter2" }, says: [line break] }
- { name: a wrong token, user: { token: hunter2 }, says: [Unauthorized] }
- { name: a login, cluster: *gateway, user: { username: bob, password: hunter2 }, is: bob, via: [gateway] }
- { name: a login in the address, cluster: { <<: *gateway, server: "https://bob:hunter2@corp.test:8443" }, is: bob, via: [gateway] }
- name: a login and a token
  cluster: *gateway
  user: { username: bob, password: hunter2, token: "${alice}" }
  is: bob
  via: [gateway]
  kubectl: { documented: Both a login and a token }
- { name: impersonation, user: { tokenFile: bob, as: dave, as-uid: "42", as-groups: [ops, dev], as-user-extra: { acme.com/scope: [read, write] } }, is: dave+42+ops+dev+read+write }
- { name: impersonation of a name that is not ASCII, user: { tokenFile: bob, as: zoë, as-groups: [développeurs] }, is: zoë+développeurs }
- { name: impersonation of groups alone, user: { tokenFile: bob, as-groups: [ops] }, says: [without as] }
- { name: impersonation with a newline, user: { tokenFile: bob, as: "a\nb" }, says: [control character] }
- name: an OIDC token that is still good
  user: { auth-provider: { name: oidc, config: { id-token: "${bob}", client-id: a, idp-issuer-url: "https://127.0.0.1:1" } } }
  is: bob
- { name: an unknown auth-provider, user: { auth-provider: { name: azure } }, says: [kubelogin] }
- name: the auth-provider gcp without an expiry
  user: { auth-provider: { name: gcp, config: { cmd-path: echo, cmd-args: hunter2 } } }
  says: [gke-gcloud-auth-plugin]

# Plugins

- { name: a plugin on PATH, user: { exec: &plugin { apiVersion: client.authentication.k8s.io/v1beta1, command: plugin, args: ['"token": "${bob}"'] } }, is: bob }
- { name: a plugin beside the file, user: { exec: { <<: *plugin, command: ./bin/plugin, apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never } }, is: bob }
- name: a plugin's variables win over ours
  user: { exec: { <<: *plugin, args: null, env: [{ name: STATUS, value: '"token": "${bob}"' }] } }
  env: { STATUS: '"token": "${alice}"' }
  is: bob
- { name: a plugin gets our variables, user: { exec: { <<: *plugin, args: [], env: null } }, env: { STATUS: '"token": "${bob}"' }, is: bob }
- name: a plugin is told of the cluster
  cluster: { tls-server-name: localhost, extensions: [{ name: client.authentication.k8s.io/exec, extension: { audience: shop } }] }
  user:
    exec:
      <<: *plugin
      command: demand
      provideClusterInfo: true
      args: ["${bob}", '"interactive":false', '"server":"https://127.0.0.1:${port}"', '"tls-server-name":"localhost"', '"certificate-authority-data":"${base64 api.crt}"', '"config":{"audience":"shop"}']
  is: bob
- { name: a plugin is not told of the cluster unasked, user: { exec: { <<: *plugin, command: demand, args: ["${bob}", server] } }, says: ["demand failed (exit status: 1): no server"] }
- { name: a plugin's certificate, user: { exec: { <<: *plugin, args: ['"clientCertificateData": ${json carol.crt}, "clientKeyData": ${json carol.key}'] } }, is: carol }
- name: a plugin's token goes along with its certificate
  cluster: *gateway
  user: { exec: { <<: *plugin, args: ['"clientCertificateData": ${json carol.crt}, "clientKeyData": ${json carol.key}, "token": "${bob}"'] } }
  is: bob
  via: [gateway]
- { name: a plugin's token that claims to have expired, user: { exec: { <<: *plugin, args: ['"token": "${bob}", "expirationTimestamp": "2001-01-01T00:00:00+02:00"'] } }, is: bob }
- { name: a plugin and impersonation, user: { exec: *plugin, as: dave }, is: dave }
- { name: a token wins over a plugin, user: { token: "${alice}", exec: *plugin }, is: alice }
- { name: a certificate wins over a plugin that would fail, user: { <<: *carol, exec: { <<: *plugin, command: "false" } }, is: carol }
- { name: a missing plugin, user: { exec: { <<: *plugin, command: gke-login, installHint: "Run: brew install gke-login" } }, says: [gke-login is not installed, brew install gke-login] }
- { name: a plugin that is not a program, user: { exec: { <<: *plugin, command: ./bob } }, says: [cannot be run] }
- { name: a plugin without a command, user: { exec: { <<: *plugin, command: "" } }, says: [has no command] }
- { name: a plugin that prints something else, user: { exec: { <<: *plugin, command: echo, args: [hunter2] } }, says: [printed no ExecCredential] }
- { name: a plugin that prints no credentials, user: { exec: { <<: *plugin, args: [] } }, says: [neither a token nor a certificate] }
- { name: a plugin that prints half a pair, user: { exec: { <<: *plugin, args: ['"clientKeyData": "hunter2"'] } }, says: [only one of] }
- { name: a plugin that prints a bad time, user: { exec: { <<: *plugin, args: ['"token": "hunter2", "expirationTimestamp": "soon"'] } }, says: [expirationTimestamp] }
- { name: a plugin whose token is refused, user: { exec: { <<: *plugin, args: ['"token": "hunter2"'] } }, says: [Unauthorized] }
- { name: a plugin of an old version, user: { exec: { <<: *plugin, apiVersion: client.authentication.k8s.io/v1alpha1 } }, is: bob, kubectl: { documented: "A plugin's `apiVersion`" } }
- { name: a plugin that wants a terminal, user: { exec: { <<: *plugin, interactiveMode: Always } }, is: bob, kubectl: { documented: "`interactiveMode`" } }

# Certificates

- { name: a certificate in files, user: *carol, is: carol }
- { name: a certificate as data, cluster: { certificate-authority: null, certificate-authority-data: "${base64 api.crt}" }, user: { client-certificate-data: "${base64 carol.crt}", client-key-data: "${base64 carol.key}" }, is: carol }
- { name: base64 in several lines, cluster: { certificate-authority: null, certificate-authority-data: "${wrapped api.crt}" }, user: { client-certificate: carol.crt, client-key-data: "${wrapped carol.key}" }, is: carol }
- { name: data that is not base64, user: { client-certificate: carol.crt, client-key-data: "hunter2!" }, says: [is not base64] }
- { name: one file for certificate and key, user: { client-certificate: carol.pem, client-key: carol.pem }, is: carol }
- { name: an RSA key, user: { client-certificate: rsa.crt, client-key: rsa.key }, is: rsa }
- { name: an Ed25519 key, user: { client-certificate: ed25519.crt, client-key: ed25519.key }, is: ed25519 }
- { name: a P-521 key, user: { client-certificate: p521.crt, client-key: p521.key }, is: p521 }
- { name: an X.509 v1 certificate, user: { client-certificate: v1.crt, client-key: v1.key }, is: v1 }
- { name: a client's chain, user: { client-certificate: delegate.crt, client-key: delegate.key }, is: delegate }
- { name: a certificate wins over a token, user: { <<: *carol, token: "${alice}" }, is: carol }
- { name: a key without a certificate, user: { client-key: carol.key, token: "${alice}" }, is: alice }
- { name: a certificate without a key, user: { client-certificate: carol.crt }, says: [without a key] }
- { name: another's key, user: { client-certificate: carol.crt, client-key: v1.key }, says: [does not belong] }
- { name: another's key for a v1 certificate, user: { client-certificate: v1.crt, client-key: carol.key }, says: [does not belong] }
- { name: an encrypted key, user: { client-certificate: carol.crt, client-key: encrypted.key }, says: [encrypted] }
- { name: a bundle of authorities with text between them, files: { bundle: "First:\n${stranger.crt}\n${carol.key}Second:\n${api.crt}" }, cluster: { certificate-authority: bundle }, is: alice }
- { name: a wrong authority, cluster: { certificate-authority: stranger.crt }, says: [unknown authority, give the cluster's certificate authority] }
- { name: a missing authority, cluster: { certificate-authority: absent }, says: [read the certificate authority] }
- { name: an authority that is no certificate, cluster: { certificate-authority: bob }, says: [has no certificate in PEM] }
- { name: the system's authorities, cluster: { certificate-authority: null }, env: { SSL_CERT_FILE: "${folder}/api.crt" }, is: alice }
- { name: the system's authorities do not count beside the cluster's, cluster: { certificate-authority: stranger.crt }, env: { SSL_CERT_FILE: "${folder}/api.crt" }, says: [unknown authority] }
- { name: insecure, cluster: { certificate-authority: null, insecure-skip-tls-verify: true }, is: alice }
- { name: insecure and an authority, cluster: { insecure-skip-tls-verify: true }, is: alice, kubectl: { documented: "Both `insecure-skip-tls-verify` and an authority" } }
- { name: an authority as a file and as data, cluster: { certificate-authority: stranger.crt, certificate-authority-data: "${base64 api.crt}" }, is: alice, kubectl: { documented: "Both a file and its `-data`" } }
- { name: a self-signed server as its own authority, cluster: { server: "https://corp.test:8444", certificate-authority: self-signed.crt }, is: alice, via: [self-signed] }
- { name: a self-signed server under another name, cluster: { server: "https://127.0.0.2:8444", certificate-authority: self-signed.crt }, says: [set the TLS server name] }
- { name: a server's own certificate as the authority, cluster: { <<: *gateway, certificate-authority: gateway.crt }, is: alice, via: [gateway] }
- { name: a server's chain, cluster: { <<: *gateway, server: "https://corp.test:8445" }, is: alice, via: [chained] }
- { name: an intermediate as the authority, cluster: { server: "https://corp.test:8445", certificate-authority: intermediate.crt }, is: alice, via: [chained] }
- name: a server that is marked as an authority
  cluster: { <<: *gateway, server: "https://corp.test:8446" }
  says: ["CA:TRUE", give that very certificate]
  kubectl: { is: alice, via: [marked], documented: "`CA:TRUE`" }
- { name: a TLS server name, cluster: { <<: *gateway, server: "https://127.0.0.2:8443", tls-server-name: hidden.test }, is: alice, via: [gateway] }
- { name: an address as the TLS server name, cluster: { <<: *gateway, server: "https://127.0.0.2:8443" }, settings: { tls_server_name: 192.0.2.1 }, is: alice, via: [gateway] }
- { name: a wrong TLS server name, cluster: { tls-server-name: hidden.test }, says: [hidden.test, set the TLS server name] }

# Addresses and gateways

- { name: IPv6, cluster: { <<: *gateway, server: "https://[2001:db8::1]:8443" }, is: alice, via: [gateway] }
- { name: capitals and a slash, cluster: { <<: *gateway, server: "HTTPS://API.Corp.Test:8443/" }, is: alice, via: [gateway] }
- { name: a path prefix, cluster: { <<: *gateway, server: "https://corp.test:8443/k8s/clusters/c-1" }, is: alice, via: [gateway, prefix] }
- { name: an untidy path prefix, cluster: { <<: *gateway, server: "https://corp.test:8443//k8s/./clusters//c-1/?a=b" }, is: alice, via: [gateway, prefix] }
- { name: a redirect on the same server, cluster: { <<: *gateway, server: "https://corp.test:8443/moved" }, is: alice, via: [gateway] }
- { name: a redirect that makes a write a read, cluster: { <<: *gateway, server: "https://corp.test:8443/found" }, says: [into a read] }
- { name: a redirect for ever, cluster: { <<: *gateway, server: "https://corp.test:8443/loop" }, says: [more than 10 times] }
- name: a redirect to another server
  cluster: { <<: *gateway, server: "https://corp.test:8443/away" }
  says: ["leads to https://localhost:8445"]
  kubectl: { is: alice, via: [gateway, chained], documented: A redirect to another server }
- { name: plain HTTP gets no credentials, cluster: { server: "http://corp.test:8001" }, is: "system:anonymous", via: [plain] }
- { name: plain HTTP runs no plugin and keeps the impersonation, cluster: { server: "http://corp.test:8001" }, user: { as: dave, exec: { <<: *plugin, command: "false" } }, is: dave, via: [plain] }
- name: plain HTTP on loopback
  cluster: { server: "http://127.0.0.1:8001" }
  is: alice
  via: [plain]
  kubectl: { is: "system:anonymous", via: [plain], documented: "with an `http://` server" }
- name: plain HTTP with a token among the settings
  paths: []
  settings: { host: "http://127.0.0.1:8001", token: "${bob}" }
  is: bob
  via: [plain]
  kubectl: { is: "system:anonymous", via: [plain], documented: "with an `http://` server" }
- { name: no scheme and no authority, cluster: { server: "corp.test:8001", certificate-authority: null }, is: "system:anonymous", via: [plain] }
- { name: no scheme and an authority, cluster: { server: "127.0.0.1:${port}" }, is: alice, kubectl: { documented: An address without a scheme } }
- { name: HTTPS to a plain server, cluster: { server: "https://127.0.0.1:8001" }, says: [does not speak TLS] }
- { name: another scheme, cluster: { server: "ssh://me:hunter2@127.0.0.1:8001" }, says: [has the scheme ssh] }
- { name: an address that is no URL, cluster: { server: "https://me:hunter2@[::1" }, says: [is not a URL] }

# Proxies

- { name: HTTPS_PROXY, cluster: *gateway, env: &proxy { HTTPS_PROXY: "http://127.0.0.1:3128" }, is: alice, via: &proxied [http api.corp.test, gateway] }
- { name: https_proxy without a scheme, cluster: *gateway, env: { HTTPS_PROXY: "", https_proxy: "localhost:3128" }, is: alice, via: *proxied }
- { name: capitals win, cluster: *gateway, env: { <<: *proxy, https_proxy: "socks5://127.0.0.1:1080" }, is: alice, via: *proxied }
- { name: other variables do not count, cluster: *gateway, env: { HTTP_PROXY: "http://127.0.0.1:3128", ALL_PROXY: "http://127.0.0.1:3128" }, is: alice, via: [gateway] }
- { name: a variable that is no URL, cluster: *gateway, env: { HTTPS_PROXY: "not a proxy" }, says: [HTTPS_PROXY is not a URL] }
- { name: loopback skips the variable, env: &closed { HTTPS_PROXY: "http://127.0.0.1:1" }, is: alice }
- { name: localhost skips the variable, cluster: { server: "https://localhost:${port}" }, env: *closed, is: alice }
- { name: IPv6 loopback skips the variable, cluster: { <<: *gateway, server: "https://[::1]:8443" }, env: *closed, is: alice, via: [gateway] }
- { name: NO_PROXY with spaces and a trailing comma, cluster: *gateway, env: { <<: *proxy, NO_PROXY: "a.test, API.corp.test ," }, is: alice, via: [gateway] }
- { name: NO_PROXY covers names beneath, cluster: *gateway, env: { <<: *proxy, no_proxy: corp.test }, is: alice, via: [gateway] }
- { name: NO_PROXY with a star among others, cluster: *gateway, env: { <<: *proxy, NO_PROXY: "a.test,*" }, is: alice, via: [gateway] }
- { name: NO_PROXY with a wildcard and a port, cluster: *gateway, env: { <<: *proxy, NO_PROXY: "*.corp.test:8443" }, is: alice, via: [gateway] }
- { name: NO_PROXY that does not cover the name, cluster: *gateway, env: { <<: *proxy, NO_PROXY: "orp.test,.api.corp.test,corp.test:443,192.0.2.1,<local>,https://api.corp.test", no_proxy: "*" }, is: alice, via: *proxied }
- { name: NO_PROXY with an address and a port, cluster: &by-address { <<: *gateway, server: "https://192.0.2.1:8443" }, env: { <<: *proxy, NO_PROXY: "192.0.2.1:8443" }, is: alice, via: [gateway] }
- { name: NO_PROXY with a network, cluster: *by-address, env: { <<: *proxy, NO_PROXY: 192.0.2.7/24 }, is: alice, via: [gateway] }
- { name: NO_PROXY that does not cover the address, cluster: *by-address, env: { <<: *proxy, NO_PROXY: "192.0.2.1:443,192.0.2.*,.2.1,198.51.100.0/24" }, is: alice, via: [http 192.0.2.1, gateway] }
- { name: NO_PROXY with IPv6, cluster: &by-ipv6 { <<: *gateway, server: "https://[2001:db8::1]:8443" }, env: { <<: *proxy, NO_PROXY: "[2001:db8:0::1]:8443" }, is: alice, via: [gateway] }
- { name: IPv6 through a proxy, cluster: *by-ipv6, env: *proxy, is: alice, via: ["http [2001:db8::1]", gateway] }
- { name: proxy-url wins over the variables, cluster: { <<: *gateway, proxy-url: "http://127.0.0.1:3128" }, env: { <<: *closed, NO_PROXY: "*" }, is: alice, via: *proxied }
- { name: proxy-url holds on loopback and passes a certificate on, cluster: { proxy-url: "http://127.0.0.1:3128" }, user: *carol, is: carol, via: [http 127.0.0.1] }
- { name: proxy_url over HTTP, cluster: &hidden { <<: *gateway, server: "https://hidden.test:8443" }, settings: { proxy_url: "http://127.0.0.1:3128" }, is: alice, via: [http hidden.test, gateway] }
- { name: proxy_url over SOCKS5, cluster: *hidden, settings: { proxy_url: "socks5://127.0.0.1:1080" }, is: alice, via: [socks hidden.test, gateway] }
- { name: socks5h on its usual port, cluster: *hidden, env: { HTTPS_PROXY: "socks5h://localhost" }, is: alice, via: [socks hidden.test, gateway] }
- { name: IPv6 through SOCKS5, cluster: { <<: *by-ipv6, proxy-url: "socks5://127.0.0.1:1080" }, is: alice, via: ["socks [2001:db8::1]", gateway] }
- { name: SOCKS5 with a login, cluster: { <<: *hidden, proxy-url: "socks5://me%40corp:hunter2%2F+@127.0.0.1:1081" }, is: alice, via: [socks-login hidden.test, gateway] }
- { name: SOCKS5 with a login that it does not need, cluster: { <<: *hidden, proxy-url: "socks5://me:hunter2@127.0.0.1:1080" }, is: alice, via: [socks hidden.test, gateway] }
- { name: SOCKS5 with a wrong login, cluster: { <<: *hidden, proxy-url: "socks5://me:hunter2@127.0.0.1:1081" }, says: ["127.0.0.1:1081", refused the login] }
- { name: a proxy with a login, cluster: *hidden, env: { HTTPS_PROXY: "http://me@corp:hunter2%2F+@127.0.0.1:3129" }, is: alice, via: [http-login hidden.test, gateway] }
- { name: a proxy with a wrong login, cluster: *hidden, env: { HTTPS_PROXY: "http://me:hunter2@127.0.0.1:3129" }, says: [from HTTPS_PROXY, "407"] }
- { name: a proxy that forbids the port, cluster: { <<: *gateway, server: "https://corp.test:22" }, env: *proxy, says: ["403 Forbidden when asked for corp.test:22"] }
- { name: a proxy over TLS, cluster: { <<: *hidden, proxy-url: "https://localhost:3130" }, is: alice, via: [https hidden.test, gateway] }
- { name: a proxy over TLS of another authority, cluster: { proxy-url: "https://localhost:3130" }, says: ["the proxy localhost:3130", unknown authority] }
- { name: a proxy of an unknown sort, cluster: { proxy-url: "socks4://me:hunter2@127.0.0.1:1080" }, says: ["socks5://"] }
- { name: proxy-url without a scheme, cluster: { <<: *gateway, proxy-url: "localhost:3128" }, is: alice, via: *proxied, kubectl: { documented: "A `proxy-url` without a scheme" } }
- name: plain HTTP through HTTP_PROXY with a login
  cluster: { server: "http://hidden.test:8001" }
  env: { <<: *closed, http_proxy: "http://me%40corp:hunter2%2F+@127.0.0.1:3129" }
  is: "system:anonymous"
  via: [http-login hidden.test, plain]
