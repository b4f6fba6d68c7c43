resource "kubesync_operator_config" "this" {
  collection {
    filter {
      enable_match_one_of = true
      match_one_of        = ["{__name__=~\"puma_.+\"}"]
    }
    kubelet_scraping { interval = "30s" } # delete this line, and scraping stops
  }
}
