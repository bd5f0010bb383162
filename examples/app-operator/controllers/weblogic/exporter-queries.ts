// A query that lists no values exports all of its runtime's numbers.
const runtime = (prefix: string, nested?: object): object => ({ key: "name", prefix, ...nested });

const queries = [
  runtime("wls_server_", {
    applicationRuntimes: {
      key: "name",
      keyName: "app",
      componentRuntimes: runtime("wls_webapp_config_", {
        type: "WebAppComponentRuntime",
        servlets: { key: "servletName", prefix: "wls_servlet_" },
      }),
    },
  }),
  { JVMRuntime: runtime("wls_jvm_") },
  { executeQueueRuntimes: runtime("wls_socketmuxer_") },
  { workManagerRuntimes: runtime("wls_workmanager_") },
  { threadPoolRuntime: runtime("wls_threadpool_") },
  { JMSRuntime: runtime("wls_jmsruntime_") },
  { persistentStoreRuntimes: runtime("wls_persistentstore_") },
  { JDBCServiceRuntime: { JDBCDataSourceRuntimeMBeans: runtime("wls_datasource_") } },
  { JTARuntime: runtime("wls_jta_") },
];

export function defaultExporter(image: string): object {
  const configuration = { domainQualifier: true, metricsNameSnakeCase: true, queries };
  return { ...(image && { image }), imagePullPolicy: "IfNotPresent", configuration };
}
