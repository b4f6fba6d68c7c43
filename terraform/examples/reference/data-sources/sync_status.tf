check "platform_is_synced" {
  data "kubesync_sync_status" "platform" {
    name = "root-sync"
  }

  assert {
    condition     = data.kubesync_sync_status.platform.synced
    error_message = data.kubesync_sync_status.platform.message
  }
}
