# Plan rules for the AWS provider. An attribute that a module leaves unset is often "known after apply", and each rule
# says what it makes of that.
apiVersion: kube-gatehouse.io/v1alpha1
kind: Guardrail
metadata:
  name: aws
spec:
  variables:
    - name: encrypted
      expression: change.after.?storage_encrypted.or(change.after.?encrypted).orValue(false)
    - name: ingress # a group's own rules, or a rule of its own
      expression: >-
        change.type.endsWith('_rule') ? [change.after].filter(rule, rule.?type.orValue('ingress') == 'ingress')
        : known(size(change.after.?ingress.orValue([]))) ? change.after.?ingress.orValue([]) : []
    - name: sshRules
      expression: >-
        variables.ingress.filter(rule, cel.bind(protocol, rule.?protocol.or(rule.?ip_protocol).value().lowerAscii(),
          protocol in ['-1', 'all'] || (protocol in ['tcp', '6'] && rule.from_port <= 22 && 22 <= rule.to_port)))
    - name: needsTokens
      expression: >-
        change.after.?metadata_options.orValue([]).exists(options,
          options.?http_tokens.orValue('') == 'required' || options.?http_endpoint.orValue('') == 'disabled')
  planRules:
    # Unset means private. Only a cluster's instance shows that as unknown, so elsewhere an unknown is a fault.
    - name: private-databases
      resources: [aws_db_instance, aws_rds_cluster_instance]
      expression: >-
        change.type == 'aws_rds_cluster_instance' && !known(change.after.?publicly_accessible)
        || !change.after.?publicly_accessible.orValue(false)
      message: the database is reachable from the internet
      fix: Set publicly_accessible to false.
    # Unset is a fault, since it is off or up to the account's settings. Disks within an aws_instance are not judged.
    - name: encrypted-storage
      resources: [aws_db_instance, aws_rds_cluster, aws_ebs_volume]
      expression: known(variables.encrypted) && variables.encrypted
      message: its storage is not encrypted
      fix: Set storage_encrypted, or for a volume encrypted, to true.
    # A group with no rules of its own shows them as unknown, and passes. An unknown address for SSH is a fault.
    - name: no-open-ssh
      resources:
        [aws_security_group, aws_default_security_group, aws_security_group_rule, aws_vpc_security_group_ingress_rule]
      expression: >-
        variables.sshRules.all(rule,
          (rule.?cidr_blocks.orValue([]) + rule.?ipv6_cidr_blocks.orValue([]) + [?rule.?cidr_ipv4, ?rule.?cidr_ipv6])
            .all(range, cidr(range).prefixLength() >= 8))
      message: SSH is open to the internet
      fix: Allow port 22 only from your own networks.
    # Each setting is off unless it is set. A bucket with no such resource keeps the block that AWS gives it.
    - name: public-access-block
      resources: [aws_s3_bucket_public_access_block, aws_s3_account_public_access_block]
      expression: >-
        ['block_public_acls', 'block_public_policy', 'ignore_public_acls', 'restrict_public_buckets']
          .all(setting, change.after[?setting].orValue(false))
      message: it does not block all public access
      fix: Set all four of its settings to true.
    # Unset is a fault, since it is up to the image and the account.
    - name: imdsv2
      resources: [aws_instance, aws_launch_template, aws_launch_configuration]
      expression: known(variables.needsTokens) && variables.needsTokens
      message: its metadata service answers without a token
      fix: Set http_tokens to "required" in metadata_options.
    # Unset means public.
    - name: private-eks-endpoint
      resources: [aws_eks_cluster]
      expression: change.after.vpc_config.all(network, !network.?endpoint_public_access.orValue(true))
      message: the cluster's API is reachable from the internet
      fix: Set endpoint_public_access to false in vpc_config.
