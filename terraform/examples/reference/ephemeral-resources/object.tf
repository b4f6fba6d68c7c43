ephemeral "kubesync_object" "database" {
  api_version = "v1"
  kind        = "Secret"
  namespace   = "db"
  name        = "shop"
}

resource "kubesync_manifest" "copy" {
  manifest = {
    apiVersion = "v1"
    kind       = "Secret"
    metadata   = { name = "db", namespace = "shop" }
  }

  secret_data_wo         = { password = ephemeral.kubesync_object.database.secret_data.password }
  secret_data_wo_version = 1
}
