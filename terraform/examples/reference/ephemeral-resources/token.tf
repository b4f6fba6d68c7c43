ephemeral "kubesync_token" "deployer" {
  namespace = "shop"
  name      = "deployer"
  duration  = "15m"
}
