# The provider's schema and validators are real; its calls to Google are not made.
mock_provider "google" {
  mock_resource "google_service_account" {
    defaults = {
      name   = "projects/acme-e2e/serviceAccounts/account@acme-e2e.iam.gserviceaccount.com"
      member = "serviceAccount:account@acme-e2e.iam.gserviceaccount.com"
    }
  }

  mock_data "google_compute_default_service_account" {
    defaults = { member = "serviceAccount:1-compute@developer.gserviceaccount.com" }
  }
}

variables {
  project = "acme-e2e"
}

run "a_developer_gets_no_network_runner_or_source_host" {
  assert {
    condition     = output.network == null && output.secure_source_manager == null && length(google_project_iam_member.runner) == 0
    error_message = "The default set-up holds something that only Prow or an optional host needs."
  }

  assert {
    condition     = keys(output.service_accounts) == ["e2e-test-ar-reader", "e2e-test-metric-writer"]
    error_message = "There is an account for a source host that does not exist."
  }

  assert {
    condition     = output.registries.private == "us-docker.pkg.dev/acme-e2e/config-sync-test-private"
    error_message = "The registry's address is wrong."
  }
}

run "reconcilers_are_named_as_config_sync_names_them" {
  variables {
    root_syncs = ["root-sync", "infra"]
    repo_syncs = [{ namespace = "shop" }, { namespace = "shop", name = "cart" }]
  }

  assert {
    condition = toset(output.reconcilers) == toset([
      "root-reconciler", "root-reconciler-infra", "ns-reconciler-shop", "ns-reconciler-shop-cart-4",
    ])
    error_message = "A reconciler's name is wrong."
  }

  assert {
    condition = contains(
      values(google_service_account_iam_member.workload)[*].member,
      "serviceAccount:acme-e2e.svc.id.goog[config-management-system/ns-reconciler-shop-cart-4]",
    )
    error_message = "A reconciler may not act as the reader."
  }
}

run "prow_gets_subnets_that_do_not_overlap_and_rights_on_every_source_host" {
  variables {
    prow                         = { runner = "runner@acme-prow.iam.gserviceaccount.com" }
    source_repositories          = ["platform"]
    secure_source_manager_region = "us-central1"
  }

  assert {
    condition     = length(distinct(values(output.subnets)[*].range)) == 22
    error_message = "There should be 22 different ranges."
  }

  assert {
    condition     = [for name in ["us-central1-11", "us-west1-1"] : output.subnets["prow-e2e-${name}"].range] == ["10.0.160.0/20", "10.2.0.0/20"]
    error_message = "The ranges have moved."
  }

  assert {
    condition     = length(output.service_accounts) == 4 && length(google_project_iam_member.runner) == 8
    error_message = "A source host lacks its reader, or the runner its rights on it."
  }
}

run "bad_input_fails_the_plan" {
  command = plan

  variables {
    prow = { runner = "serviceAccount:runner@acme-prow.iam.gserviceaccount.com" }
  }

  expect_failures = [var.prow]
}
