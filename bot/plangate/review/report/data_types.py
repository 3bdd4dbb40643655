"""The types of resource whose contents do not come back when they are created again."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

_AWS = """
    athena_database backup_vault cloudhsm_v2_cluster cloudwatch_log_group codeartifact_domain
    codeartifact_repository codecommit_repository cognito_user_pool db_cluster_snapshot db_instance
    db_snapshot
    docdb_cluster docdb_global_cluster docdbelastic_cluster dsql_cluster dynamodb_global_table dynamodb_table
    ebs_snapshot ebs_volume ecr_repository ecrpublic_repository efs_file_system elasticache_cluster
    elasticache_replication_group elasticache_serverless_cache elasticsearch_domain fsx_*_file_system
    fsx_*_volume glacier_vault glue_catalog_database keyspaces_keyspace keyspaces_table kinesis_stream
    kms_external_key kms_key lightsail_bucket lightsail_database lightsail_disk memorydb_cluster mq_broker
    msk_cluster msk_serverless_cluster neptune_cluster opensearch_domain opensearchserverless_collection
    qldb_ledger rds_cluster rds_global_cluster redshift_cluster redshiftserverless_namespace s3_bucket
    s3_directory_bucket s3tables_table s3tables_table_bucket secretsmanager_secret sqs_queue
    timestreaminfluxdb_db_instance timestreamwrite_database timestreamwrite_table
"""
_AZURE = """
    app_configuration container_registry cosmosdb_account cosmosdb_cassandra_cluster
    cosmosdb_cassandra_keyspace cosmosdb_*_collection cosmosdb_*_container cosmosdb_*_database
    cosmosdb_gremlin_graph cosmosdb_postgresql_cluster cosmosdb_*table data_protection_backup_vault
    elastic_san_volume eventhub eventhub_namespace key_vault key_vault_certificate key_vault_key
    key_vault_managed_hardware_security_module key_vault_secret kusto_cluster kusto_database
    log_analytics_workspace managed_disk managed_lustre_file_system managed_redis mariadb_database
    mariadb_server mongo_cluster mssql_database mssql_managed_database mssql_managed_instance mssql_server
    mysql_*database mysql_flexible_server mysql_server netapp_volume postgresql_*database
    postgresql_flexible_server postgresql_server recovery_services_vault redis_cache redis_enterprise_cluster
    redis_enterprise_database search_service servicebus_namespace servicebus_queue servicebus_subscription
    servicebus_topic snapshot sql_database sql_server storage_account storage_container
    storage_data_lake_gen2_filesystem storage_queue storage_share storage_table synapse_sql_pool
    synapse_workspace
"""
_GOOGLE = """
    alloydb_cluster artifact_registry_repository backup_dr_backup_vault bigquery_dataset bigquery_table
    bigtable_instance bigtable_table compute_disk compute_region_disk compute_snapshot filestore_instance
    firestore_database kms_crypto_key kms_key_ring logging_*_bucket_config memorystore_instance netapp_volume
    pubsub_subscription redis_cluster redis_instance secret_manager_regional_secret secret_manager_secret
    spanner_database spanner_instance sql_database sql_database_instance storage_bucket
"""
_KUBERNETES = "persistent_volume persistent_volume_v1 persistent_volume_claim persistent_volume_claim_v1"

_BY_PROVIDER = {"aws": _AWS, "azurerm": _AZURE, "google": _GOOGLE, "kubernetes": _KUBERNETES}
_BUILT_IN = [f"{provider}_{name}" for provider, names in _BY_PROVIDER.items() for name in names.split()]


@lru_cache(maxsize=1024)
def _built_in(type: str) -> bool:
    return any(fnmatchcase(type, pattern) for pattern in _BUILT_IN)


def holds_data(type: str, patterns: Iterable[str] = ()) -> bool:
    return _built_in(type) or any(fnmatchcase(type, pattern) for pattern in patterns)
